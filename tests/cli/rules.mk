# The suite runs the command that lies one folder above itself.
$(BUILD)/tests/cli-suite: | $(BUILD)/streamplan
