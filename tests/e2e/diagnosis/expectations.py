"""How each program in programs/ is run, and what its report must say.

The programs know nothing of Tidemark. A recording holds line numbers, so record a program again after editing it.
"""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Literal

PROGRAM_FOLDER = Path(__file__).with_name("programs")

BFLOAT16, FLOAT32, FLOAT64 = 2, 4, 8


class Command(Enum):
    PYTHON = "python"
    TORCHRUN = "torchrun"  # Two ranks.
    NVCC = "nvcc"  # Compiled with -g first.


@dataclass(frozen=True)
class Fault:
    """The first finding that a faulty program must get."""

    kind: Literal["leak", "pageable_copies", "oom"]
    # The text of the innermost line of the program that allocates or copies. If there are several, any may be named.
    lines: tuple[str, ...]
    # All that a leak keeps, all that a line copies, or the request that was refused.
    bytes: int
    # A name in the chain of references, if the memory is still reachable at exit.
    holder: str | None = None
    # The rank at fault. The others are healthy.
    rank: int | None = None


@dataclass(frozen=True)
class Program:
    name: str
    fault: Fault | None = None
    packages: tuple[str, ...] = ("torch",)
    command: Command = Command.PYTHON

    @property
    def source(self) -> Path:
        return PROGRAM_FOLDER / (self.name + (".cu" if self.command is Command.NVCC else ".py"))

    @property
    def modes(self) -> tuple[str, ...]:
        """Every program runs with no flag, and those of PyTorch and CuPy also with --allocator."""
        return ("plain", "allocator") if {"torch", "cupy"} & set(self.packages) else ("plain",)

    @property
    def processes(self) -> int:
        return 2 if self.command is Command.TORCHRUN else 1

    def line_number(self, text: str) -> int:
        lines = [line.strip() for line in self.source.read_text().splitlines()]
        if lines.count(text) != 1:
            raise ValueError(f"{self.source.name} has {lines.count(text)} lines that read {text!r}")
        return lines.index(text) + 1


TRANSFORMERS = ("torch", "transformers")
TRAINER = (*TRANSFORMERS, "accelerate")
LIGHTNING = ("torch", "lightning")

FAULTY = (
    Program(
        "trainer_keeps_logits",
        # Steps, batch, tokens, vocabulary.
        Fault("leak", ("outputs = model(**inputs)",), 30 * 8 * 128 * 2048 * FLOAT32, holder="seen_logits"),
        TRAINER,
    ),
    Program(
        "lightning_grows_a_bank",
        # One tensor, which a larger one replaces in each of 40 steps.
        Fault(
            "leak",
            ("self.code_bank = torch.cat([self.code_bank, codes.detach()])",),
            40 * 256 * 4096 * FLOAT32,
            holder="code_bank",
        ),
        LIGHTNING,
    ),
    Program(
        "generate_keeps_results",
        # Each result has its KV cache: the prompt and two new tokens, by batch, layers, keys and values, and width.
        # The list is local to main(), so nothing holds it at exit.
        Fault(
            "leak",
            ("result = model.generate(prompts, attention_mask=torch.ones_like(prompts), **options)",),
            3 * sum(length + 2 for length in (96, 240, 48, 176, 320, 64, 208, 128)) * 16 * 2 * 2 * 512 * BFLOAT16,
        ),
        TRANSFORMERS,
    ),
    Program(
        "evaluation_sums_losses",
        # The graphs of the last 22 steps, each of which saves both layers' activations.
        Fault(
            "leak",
            ("x = functional.relu(self.first(x))", "x = functional.relu(self.second(x))"),
            22 * 1024 * (2048 + 1024) * FLOAT32,
            holder="total_loss",
        ),
    ),
    Program(
        "hook_stores_activations",
        # The first 20 steps of 60. The hook allocates nothing itself.
        Fault("leak", ("x = self.activation(x)",), 20 * 512 * 4096 * FLOAT32, holder="captured"),
    ),
    Program(
        "server_keeps_exceptions",
        # Half of 60 requests fail, and each traceback keeps its frame's variables.
        Fault("leak", ("probabilities = model(inputs).softmax(dim=-1)",), 30 * 256 * 8192 * FLOAT32, holder="failures"),
    ),
    Program(
        "compiled_model_fills_a_dict",
        Fault("leak", ("return self.project(hidden)",), 40 * 1024 * 2048 * FLOAT32, holder="embeddings_by_name"),
    ),
    Program(
        "graph_decoder_keeps_caches",
        Fault("leak", ("finished[request] = (answer, cache.clone())",), 7 * 8192 * 512 * FLOAT32, holder="finished"),
    ),
    Program(
        "backward_clones_gradients",
        # Every tenth step of 60.
        Fault("leak", ("sample = gradient.clone()",), 6 * 4096 * 2048 * FLOAT32, holder="samples"),
    ),
    Program(
        "ddp_rank_keeps_previews",
        Fault("leak", ("preview = images.detach() * 255",), 30 * 512 * 64 * 64 * FLOAT32, holder="previews", rank=1),
        command=Command.TORCHRUN,
    ),
    Program(
        "offload_keeps_pinned_buffers",
        Fault(
            "leak",
            ("buffer = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)",),
            40 * 1024 * 2048 * FLOAT32,
            holder="in_flight",
        ),
    ),
    Program(
        "loop_uploads_pageable_images",
        # Ten epochs of 256 images.
        Fault("pageable_copies", ('images = images.to("cuda")',), 10 * 256 * 3 * 224 * 224 * FLOAT32),
    ),
    Program(
        "retrieval_runs_out_of_memory",
        Fault("oom", ("similarity = query_vectors @ document_vectors.T",), 65536 * 65536 * FLOAT32),
    ),
    Program(
        "cupy_keeps_every_state",
        Fault("leak", ("return 0.2 * (field + neighbours)",), 40 * 1024 * 1024 * FLOAT64, holder="states"),
        ("cupy",),
    ),
    Program(
        "numba_downloads_every_step",
        Fault("pageable_copies", ("on_host = positions.copy_to_host()",), 60 * (1 << 22) * FLOAT32),
        ("numba",),
    ),
    Program(
        "cuda_returns_before_free",
        # Two frames in three, of 60.
        Fault("leak", ("check(cudaMalloc(&scratch, pixels * sizeof(float)));",), 40 * 2048 * 1024 * FLOAT32),
        packages=(),
        command=Command.NVCC,
    ),
)

HEALTHY = (
    Program("slow_model_loading"),
    Program("dataset_on_the_gpu"),
    Program("bounded_replay_buffer"),
    Program("masks_cached_by_length"),
    Program("generate_one_long_request", packages=TRANSFORMERS),
    Program("generate_several_requests", packages=TRANSFORMERS),
    Program("lightning_clears_each_epoch", packages=LIGHTNING),
    Program("trainer_accumulates_gradients", packages=(*TRAINER, "peft")),
    Program("compiled_loop_logs_losses"),
    Program("graphs_for_each_batch_size"),
    Program("ddp_averages_and_saves", command=Command.TORCHRUN),
    Program("cupy_restarted_krylov", packages=("cupy",)),
    Program("numba_allocates_each_step", packages=("numba",)),
    Program("jax_trains_in_its_reserve", packages=("jax",)),
    Program("cuda_grows_a_workspace", packages=(), command=Command.NVCC),
)

PROGRAMS = {program.name: program for program in FAULTY + HEALTHY}
