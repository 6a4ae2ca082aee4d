"""The training programs that record_trace.py records. Each builds a model with random weights and returns its step."""

import copy
import random
from collections import deque
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias

# Imported by name, so that this file can be type-checked where PyTorch is not installed.
torch = import_module("torch")

DEVICE = "cuda"

Model: TypeAlias = Any
Stream: TypeAlias = Any
Tensor: TypeAlias = Any
Step: TypeAlias = Callable[[], None]


def tokens(vocabulary: int, batch: int, length: int) -> Tensor:
    return torch.randint(vocabulary, (batch, length), device=DEVICE)


def trainer(model: Model, loss: Callable[[], Tensor]) -> Step:
    """A step of AdamW under bf16 autocast. `loss` draws a new batch each time."""
    optimizer = torch.optim.AdamW(model.to(DEVICE).train().parameters())

    def step() -> None:
        with torch.autocast(DEVICE, dtype=torch.bfloat16):
            value = loss()
        value.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def llama(kind: str, width: int, layers: int, expansion: float) -> Model:
    transformers = import_module("transformers")
    config = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=int(width * expansion),
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        use_cache=False,
    )
    with torch.device(DEVICE):
        return getattr(transformers, kind)(config)


def vit() -> Step:
    """The same shapes in every step."""
    model = import_module("torchvision").models.vit_b_16()
    return trainer(model, lambda: model(torch.randn(48, 3, 224, 224, device=DEVICE)).square().mean())


def deeplab() -> Step:
    """Large feature maps, whose size changes with every batch."""
    model = import_module("torchvision").models.segmentation.deeplabv3_resnet50(weights_backbone=None)

    def loss() -> Tensor:
        side = random.randrange(256, 513, 64)
        return model(torch.randn(8, 3, side, side, device=DEVICE))["out"].square().mean()

    return trainer(model, loss)


def lstm() -> Step:
    """Unrolled cell by cell, so thousands of small tensors are live at once."""
    cell = torch.nn.LSTMCell(512, 512)

    def loss() -> Tensor:
        state, outputs = None, []
        for step in torch.randn(random.randrange(50, 300), random.randrange(16, 129), 512, device=DEVICE):
            state = cell(step, state)
            outputs.append(state[0])
        return torch.stack(outputs).square().mean()

    return trainer(cell, loss)


def t5() -> Step:
    """An encoder and a decoder, whose lengths vary independently."""
    transformers = import_module("transformers")
    config = transformers.T5Config()
    model = transformers.T5ForConditionalGeneration(config)

    def loss() -> Tensor:
        source = tokens(config.vocab_size, 16, random.randrange(64, 513))
        target = tokens(config.vocab_size, 16, random.randrange(16, 257))
        return model(input_ids=source, decoder_input_ids=target, labels=target).loss

    return trainer(model, loss)


class Experts(torch.nn.Module):  # type: ignore[misc, name-defined]
    """Sends each token to two copies of `mlp`. No token is dropped, so the router decides every tensor's size."""

    def __init__(self, mlp: Model, count: int) -> None:
        super().__init__()
        self.router = torch.nn.Linear(mlp.hidden_size, count)
        self.experts = torch.nn.ModuleList(copy.deepcopy(mlp) for _ in range(count))

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.flatten(0, 1)
        scores = self.router(rows).float()
        # Random weights have no topics, so each batch is given its favourite experts.
        weights, choices = (scores + 0.5 * torch.randn_like(scores[0])).softmax(-1).topk(2)
        order = choices.flatten().argsort()
        counts = choices.flatten().bincount(minlength=len(self.experts)).tolist()
        output = torch.zeros_like(rows)
        for expert, chosen in zip(self.experts, order.split(counts), strict=True):
            output.index_add_(0, chosen // 2, expert(rows[chosen // 2]) * weights.flatten()[chosen, None])
        return output.view_as(hidden)


def moe(width: int = 1024, layers: int = 4, experts: int = 12, batch: int = 8, length: int = 1024) -> Step:
    """A Llama with a mixture of experts in every layer, and skewed routing. Only the routing varies."""
    model = llama("LlamaForCausalLM", width, layers, expansion=2)
    for layer in model.model.layers:
        layer.mlp = Experts(layer.mlp, experts)

    def loss() -> Tensor:
        text = tokens(model.config.vocab_size, batch, length)
        return model(input_ids=text, labels=text).loss

    return trainer(model, loss)


def pipeline(
    width: int = 2048, layers: int = 4, in_flight: int = 6, micro_batches: int = 12, longest: int = 4096
) -> Step:
    """The first stage of a bf16 Llama under the 1F1B schedule, which recomputes every other layer.

    Micro-batches differ in length, and their activations are freed oldest first. Random gradients stand in for those
    of the next stage.
    """
    stage = llama("LlamaModel", width, layers, expansion=2.75).to(torch.bfloat16).train()
    stage.gradient_checkpointing_enable({"use_reentrant": False})
    for layer in stage.layers[1::2]:
        layer.gradient_checkpointing = False
    optimizer = torch.optim.AdamW(stage.parameters())

    def step() -> None:
        sent: deque[Tensor] = deque()
        for turn in range(micro_batches + in_flight - 1):
            if turn < micro_batches:
                text = tokens(stage.config.vocab_size, 2, random.randrange(longest // 16, longest + 1, 8))
                sent.append(stage(input_ids=text).last_hidden_state)
            if turn >= in_flight - 1:
                sent[0].backward(torch.randn_like(sent[0]))
                sent.popleft()
        optimizer.step()
        optimizer.zero_grad()

    return step


def streams(patch: int = 16, layers: int = 12, largest_batch: int = 96) -> Step:
    """CLIP on four streams: one for each tower, one that prefetches batches, and one that updates during backward."""
    transformers = import_module("transformers")
    config = transformers.CLIPConfig(
        text_config={"num_hidden_layers": layers}, vision_config={"num_hidden_layers": layers, "patch_size": patch}
    )
    with torch.device(DEVICE):
        model = transformers.CLIPModel(config).train()
    vision = torch.cuda.current_stream()
    language, loading, updating = (torch.cuda.Stream() for _ in range(3))
    optimizers = {parameter: torch.optim.AdamW([parameter]) for parameter in model.parameters()}

    def hand_over(tensor: Tensor, source: Stream, destination: Stream) -> None:
        destination.wait_stream(source)
        tensor.record_stream(destination)

    def load() -> tuple[Tensor, Tensor]:
        batch = random.randrange(largest_batch // 2, largest_batch + 1)
        with torch.cuda.stream(loading):
            images = torch.randint(256, (batch, 3, 224, 224), dtype=torch.uint8, device=DEVICE)
            return images / 127.5 - 1, tokens(config.text_config.vocab_size, batch, random.randrange(16, 78))

    def update(parameter: Tensor) -> None:
        hand_over(parameter.grad, torch.cuda.current_stream(), updating)
        with torch.cuda.stream(updating):
            optimizers[parameter].step()
        parameter.grad = None

    for parameter in optimizers:
        parameter.register_post_accumulate_grad_hook(update)
    batches = deque([load()])

    def step() -> None:
        images, text = batches.popleft()
        hand_over(images, loading, vision)
        hand_over(text, loading, language)
        batches.append(load())
        vision.wait_stream(updating)
        language.wait_stream(vision)
        with torch.autocast(DEVICE, dtype=torch.bfloat16):
            with torch.cuda.stream(language):
                captions = model.text_projection(model.text_model(text).pooler_output)
            pictures = model.visual_projection(model.vision_model(images).pooler_output)
            hand_over(captions, language, vision)
            loss = torch.nn.functional.cross_entropy(pictures @ captions.T, torch.arange(len(text), device=DEVICE))
        loss.backward()

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    workload.__name__: workload for workload in (vit, deeplab, lstm, t5, moe, pipeline, streams)
}
