"""The PyTorch extension against PyTorch's own operators. It needs PyTorch and a GPU, and skips without them."""

import importlib.util
import itertools
import sys
import unittest


def skip(needed: str) -> None:
    print(f"skipped the PyTorch extension: it needs {needed}\n0 passed, 0 failed, 1 skipped")
    sys.exit()


if not importlib.util.find_spec("torch"):
    skip("PyTorch")

import torch

if not torch.cuda.is_available():
    skip("a real GPU")

import streamplan_map

CPU, GPU = torch.device("cpu"), torch.device("cuda")
EXPRESSION = "3 * x - y"


def numbers(count: int, place: str) -> torch.Tensor:
    """Whole numbers, on which the expression is exact."""
    made = torch.randint(-1000, 1000, (count,), dtype=torch.float32, device=GPU)
    return made if place == "gpu" else made.cpu().pin_memory() if place == "pinned" else made.cpu()


class Map(unittest.TestCase):
    def expect(self, out: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> None:
        self.assertTrue(torch.equal(out.to(GPU), 3 * x.to(GPU) - y.to(GPU)))

    def test_tensors_may_lie_anywhere_and_change_between_calls(self) -> None:
        places = ["gpu", "pinned", "pageable"]
        for x_place, y_place, device, count in itertools.product(places, places, [CPU, GPU], [0, 1, 5_000_001]):
            with self.subTest(x=x_place, y=y_place, device=device, count=count):
                for x, y in [(numbers(count, x_place), numbers(count, y_place)) for _ in range(2)]:
                    out = streamplan_map.apply(EXPRESSION, x, y, device)
                    self.assertEqual(out.device.type, device.type)
                    self.expect(out, x, y)

    def test_views_and_one_tensor_twice(self) -> None:
        square = numbers(300 * 300 + 1, "gpu")[1:].view(300, 300)
        self.expect(streamplan_map.apply(EXPRESSION, square, square.T, GPU), square, square.T)
        self.expect(streamplan_map.apply(EXPRESSION, square, square, GPU), square, square)

    def test_it_keeps_the_order_of_the_current_stream_without_blocking(self) -> None:
        x, y, source = (numbers(1 << 20, "gpu") for _ in range(3))
        for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
            with self.subTest(stream=stream), torch.cuda.stream(stream):
                for _ in range(2):  # the first round loads kernels and allocates, which may block
                    x.zero_()
                    torch.cuda.synchronize()
                    torch.cuda._sleep(400_000_000)  # clock cycles
                    x.copy_(source)
                    out = streamplan_map.apply(EXPRESSION, x, y, GPU).clone()
                    x.zero_()
                    still_running = not stream.query()
                    self.expect(out, source, y)
                self.assertTrue(still_running)

    def test_pytorch_can_capture_it(self) -> None:
        x, y = numbers(1 << 20, "pinned"), numbers(1 << 20, "gpu")
        streamplan_map.apply(EXPRESSION, x, y, CPU)  # compiles the expression
        for mode in ["global", "thread_local", "relaxed"]:
            with self.subTest(mode=mode):
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, capture_error_mode=mode):
                    out = streamplan_map.apply(EXPRESSION, x, y + 0, GPU).clone()
                for _ in range(2):
                    x.copy_(numbers(x.numel(), "pinned"))
                    y.neg_()
                    graph.replay()
                    self.expect(out, x, y)

    def test_mistakes_are_explained(self) -> None:
        x = numbers(4, "gpu")
        with self.assertRaisesRegex(ValueError, '"z" is undefined'):
            streamplan_map.apply("x + z", x, x, GPU)
        with self.assertRaisesRegex(ValueError, "float32"):
            streamplan_map.apply(EXPRESSION, x, x.double(), GPU)

    def test_pytorch_accepts_the_operator(self) -> None:
        arguments = (EXPRESSION, numbers(100, "gpu"), numbers(100, "gpu"), GPU)
        torch.library.opcheck(streamplan_map.apply, arguments, test_utils=("test_schema", "test_faketensor"))


if __name__ == "__main__":
    unittest.main()
