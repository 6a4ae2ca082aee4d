"""What a recording says of real tensors. test_attribution.py runs this file in each mode."""

from attribution_support import DEVICE, MODE, Block, batch, block_of, category_bytes, steps  # isort: skip

import copy
import gc
import linecache
import pickle
import runpy
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from tidemark._watch import torch_categories
from torch import nn
from torch.utils.checkpoint import checkpoint


class Net(nn.Module):
    def __init__(self, width=96):
        super().__init__()
        self.first = nn.Linear(32, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.head = nn.Linear(width, 8)

    def forward(self, x):
        x = self.first(x)
        for layer in self.layers[:3]:
            x = torch.tanh(layer(x))
        return self.head(x)


def bytes_of(tensors):
    return sum(one.nbytes for one in tensors if one.device.type == DEVICE)


def train(model, optimizer, count):
    for _ in range(count):
        optimizer.zero_grad()
        model(batch(5, 32)).sum().backward()
        optimizer.step()


@pytest.fixture(autouse=True)
def without_earlier_models(capfd):
    gc.collect()
    yield
    assert "tidemark:" not in capfd.readouterr().err


@pytest.fixture(scope="module")
def process_group(tmp_path_factory):
    store = torch.distributed.FileStore(str(tmp_path_factory.mktemp("group") / "store"), 1)
    torch.distributed.init_process_group("gloo" if DEVICE == "cpu" else "nccl", store=store, rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


# Steps. The first case runs before the process has seen an optimizer.


def test_without_an_optimizer_a_backward_pass_is_a_step():
    model, before = Net().to(DEVICE), steps()
    for _ in range(3):
        x = batch(5, 32).requires_grad_()
        loss = checkpoint(model, x, use_reentrant=True).sum()
        (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        (loss + slope.square().sum()).backward()
    assert steps() - before == 3
    assert category_bytes("gradients") == bytes_of(one.grad for one in model.parameters())


def test_accumulated_passes_and_two_optimizers_are_one_step():
    models = [Net().to(DEVICE) for _ in range(2)]
    optimizers, before = [torch.optim.Adam(model.parameters()) for model in models], steps()
    for _ in range(5):
        for model, optimizer in zip(models, optimizers, strict=True):
            for _ in range(2):
                model(batch(5, 32)).sum().backward()
            optimizer.step()
    assert steps() - before == 5


def test_a_subclass_and_a_scaler_and_a_scheduler_add_no_steps():
    class Clipped(torch.optim.SGD):
        def step(self):
            return super().step()

    model = Net().to(DEVICE)
    torch.optim.SGD(model.parameters())  # which gives the base class's `step` its hooks too
    optimizer, scaler, before = Clipped(model.parameters()), torch.amp.GradScaler(DEVICE, init_scale=2.0), steps()
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    for _ in range(4):
        scaler.scale(model(batch(5, 32)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()
    assert steps() - before == 4


def test_a_later_optimizer_takes_over_from_one_that_has_finished():
    model = Net().to(DEVICE)
    first, second = torch.optim.SGD(model.parameters()), torch.optim.SGD(model.parameters())
    train(model, first, 2)
    train(model, second, 2)
    before = steps()
    train(model, second, 3)
    train(model, torch.optim.SGD(model.parameters()), 2)
    assert steps() - before == 5


# Lines and modules.


@pytest.mark.parametrize("remake", [lambda model: model, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_first_forward_pass_has_modules_and_parameters(remake):
    model = remake(Net().to(DEVICE))
    with torch.inference_mode():
        output = model(batch(5, 32))
    assert block_of(output) == Block("activations", "Net.head", "return self.head(x)", False)
    assert block_of(model.layers[1].weight)[:2] == ("parameters", "Net.layers.1")
    assert category_bytes("parameters") == pytest.approx(bytes_of(model.parameters()), rel=0.02)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="only the main thread runs pending calls")
def test_a_model_that_another_thread_loads_and_runs_has_modules():
    outputs = []
    worker = threading.Thread(target=lambda: outputs.append(Net().to(DEVICE)(batch(5, 32))))
    worker.start()
    worker.join()
    assert block_of(outputs[0]).module == "Net.head"


def test_a_model_that_only_loads_has_parameters():
    model = nn.Sequential()
    while not model or block_of(model[0].weight).category != "parameters":
        assert len(model) < 20_000
        model.append(nn.Linear(8, 8, device=DEVICE))
    assert block_of(model[0].weight).module == "Sequential.0"


def test_no_model_is_kept_alive():
    model = Net().to(DEVICE)
    train(model, torch.optim.Adam(model.parameters()), 2)
    alive = [weakref.ref(model), weakref.ref(model.head), weakref.ref(model.head.weight)]
    del model
    gc.collect()
    assert [one() for one in alive] == [None] * 3
    assert category_bytes("parameters") == category_bytes("optimizer") == 0


def test_backward_names_the_forward_line_and_module():
    model, x = Net().to(DEVICE), batch(5, 32).requires_grad_()
    model(batch(5, 32))
    model(x).sum().backward()
    assert block_of(x.grad) == Block("activations", "Net.first", "x = self.first(x)", True)
    assert block_of(model.head.weight.grad)[1:] == ("Net.head", "return self.head(x)", True)


@pytest.mark.parametrize("depth", [0, 5, 200])
def test_stacks_that_differ_only_far_out_have_their_own_lines(depth):
    library = {"__name__": "library", "torch": torch, "DEVICE": DEVICE}
    source = "def make(depth): return make(depth - 1) if depth else torch.empty(8, device=DEVICE)"
    exec(compile(source, f"{torch.__path__[0]}/made_up.py", "exec"), library)
    make = library["make"]
    for _ in range(3):
        first = make(depth), make(depth)
        second = make(depth)
    assert {block_of(one).source for one in first} == {"first = make(depth), make(depth)"}
    assert block_of(second).source == "second = make(depth)"


def test_a_view_has_the_line_that_uses_it():
    x = batch(5, 32).requires_grad_()
    loss = x[:, :-1].sum()
    loss.backward()
    assert block_of(x.grad).source == "loss = x[:, :-1].sum()"


def test_a_custom_function_and_a_hook_have_their_own_lines():
    kept = []

    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x * 2

        @staticmethod
        def backward(_, gradient):
            kept.append(gradient * 2)
            return kept[-1]

    def hook(gradient):
        kept.append(gradient + 1)

    y = Doubled.apply(batch(5).requires_grad_())
    y.register_hook(hook)
    y.sum().backward()
    assert [block_of(one)[2:] for one in kept] == [
        ("kept.append(gradient + 1)", True),
        ("kept.append(gradient * 2)", True),
    ]


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_recomputation_and_its_gradients_have_the_models_lines(reentrant):
    model, x, outputs = Net().to(DEVICE), batch(5, 32).requires_grad_(), []
    model.layers[0].register_forward_hook(lambda _, __, output: outputs.append(output.detach()))
    checkpoint(model, x, use_reentrant=reentrant).sum().backward()
    assert block_of(outputs[1]) == Block("activations", "Net.layers.0", "x = torch.tanh(layer(x))", True)
    assert block_of(model.head.weight.grad)[1:] == ("Net.head", "return self.head(x)", True)


@pytest.mark.parametrize("error", [TimeoutError, RuntimeError])
def test_a_signal_handlers_exception_passes_through_a_survey(error):
    from tidemark._watch import torch_categories

    def interrupt(*_):
        raise error

    previous = signal.signal(signal.SIGUSR1, interrupt)
    with pytest.raises(error):
        bool(torch_categories._PendingCall(lambda: signal.raise_signal(signal.SIGUSR1)))
    signal.signal(signal.SIGUSR1, previous)


def test_a_fault_in_a_survey_is_only_reported_even_with_a_closed_stderr(monkeypatch, capfd, tmp_path):
    from tidemark._watch import torch_categories

    with (tmp_path / "log").open("w") as log:
        monkeypatch.setattr(sys, "stderr", log)
    assert not torch_categories._PendingCall(lambda: 1 / 0)
    assert "ZeroDivisionError in <lambda>" in capfd.readouterr().err


# Categories.


def assert_sums(parameters, optimizer, local=lambda tensor: tensor):
    state = [one for of_weight in optimizer.state.values() for one in of_weight.values()]
    expected = {
        "parameters": bytes_of(map(local, parameters)),
        "gradients": bytes_of(local(one.grad) for one in parameters if one.grad is not None),
        "optimizer": bytes_of(map(local, state)),
    }
    assert {name: category_bytes(name) for name in expected} == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}])
def test_categories_are_the_sums_over_a_model_and_its_optimizer(count, options):
    model = Net().to(DEVICE)
    model.layers[1].weight = model.layers[0].weight
    model.first.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    train(model, optimizer, count)
    assert_sums(list(model.parameters()), optimizer)
    assert block_of(optimizer.state[model.head.weight]["exp_avg"])[:2] == ("optimizer", "Net.head")


def test_threads_that_drop_their_gradients_meanwhile_have_the_right_sums(monkeypatch):
    monkeypatch.setattr("tidemark._watch.torch_categories._Budget.allows", lambda _: True)
    models = [Net(96 + index).to(DEVICE) for index in range(2)]

    def work(model):
        for _ in range(400):
            model.zero_grad()
            model(batch(5, 32)).sum().backward()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor() as threads:
        list(threads.map(work, models))
    sys.setswitchinterval(interval)
    assert category_bytes("gradients") == bytes_of(one.grad for model in models for one in model.parameters())


def test_surveys_go_on_while_another_thread_makes_modules_and_optimizers():
    def make():
        return [(layer := nn.Linear(1, 1), torch.optim.SGD(layer.parameters())) for _ in range(1000)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor() as threads:
        made = threads.submit(make)
        while not made.done():
            torch_categories._survey(with_training_state=False)
    sys.setswitchinterval(interval)
    torch_categories._survey(with_training_state=False)
    assert list(torch_categories.registry.unnamed()) == []


def test_steps_beside_other_threads_find_gradients_that_no_pass_has_shown():
    model = Net().to(DEVICE)
    head, *rest = model.parameters()
    optimizers = torch.optim.SGD([head]), torch.optim.SGD(rest)

    def work():
        for _ in range(3):
            model.zero_grad()
            checkpoint(model, batch(5, 32).requires_grad_(), use_reentrant=True).sum().backward()
            for optimizer in optimizers:
                optimizer.step()

    with ThreadPoolExecutor() as threads:
        threads.submit(work).result()
    assert_sums(list(model.parameters()), optimizers[0])


def test_a_reentrant_checkpoints_gradients_are_found_beside_other_threads_with_no_optimizer():
    model = Net(80).to(DEVICE)
    with ThreadPoolExecutor() as threads:
        threads.submit(int)  # after which its thread idles
        for _ in range(3):
            model.zero_grad()
            checkpoint(model, batch(5, 32).requires_grad_(), use_reentrant=True).sum().backward()
    assert category_bytes("gradients") == bytes_of(one.grad for one in model.parameters())


def test_bare_tensors_in_an_optimizer_are_parameters():
    weight = batch(32, 64).requires_grad_()
    optimizer = torch.optim.SGD([weight], momentum=0.9)
    train(lambda x: x @ weight, optimizer, 3)
    assert_sums([weight], optimizer)


def test_a_quantised_layers_buffers_are_parameters_and_a_mask_is_not():
    model = Net().to(DEVICE)
    model.first.register_buffer("packed", torch.zeros(64, 64, dtype=torch.int8, device=DEVICE))
    model.head.register_buffer("mask", torch.zeros(64, 64, device=DEVICE))
    model(batch(5, 32))
    assert [block_of(one).category for one in (model.first.packed, model.head.mask)] == ["parameters", "other"]


def test_a_copy_on_write_parameter_is_not_copied():
    model, original = Net().to(DEVICE), batch(8, 96)
    model.head.weight = nn.Parameter(original._lazy_clone())
    model.first(batch(5, 32))
    assert torch._C._data_address(model.head.weight) == torch._C._data_address(original)
    assert category_bytes("parameters") == bytes_of(model.parameters())


if MODE != "cpu":

    @pytest.mark.skipif(not "2.10" <= torch.__version__ < "2.16", reason="PyTorch keeps no list that is safe to read")
    def test_cublas_workspaces():
        model = Net().to(DEVICE)
        train(model, torch.optim.SGD(model.parameters()), 2)
        found, before = category_bytes("workspaces"), torch.cuda.memory_allocated()
        torch._C._cuda_clearCublasWorkspaces()
        assert 0 < found == before - torch.cuda.memory_allocated()

    def test_graph_pools():
        x, graph = batch(1024), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            doubled = x * 2
        assert block_of(doubled)[::2] == ("graph_pools", "doubled = x * 2")
        assert block_of(x * 3).category == "other"


# torch.compile.


@pytest.fixture
def compiling():
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    yield torch._dynamo.utils.counters
    torch.compiler.reset()


@pytest.mark.parametrize("occasion", ["first", "cached"])
def test_compiled_code_names_the_models_lines(compiling, occasion):
    model = Net().to(DEVICE)
    compiled = torch.compile(model, fullgraph=True)
    optimizer, before = torch.optim.SGD(model.parameters()), steps()
    train(compiled, optimizer, 3)
    assert steps() - before == 3
    assert compiling["stats"]["unique_graphs"] == 1
    assert occasion == "first" or compiling["inductor"]["fxgraph_cache_hit"] > 0
    assert block_of(compiled(batch(5, 32))).source == "return self.head(x)"
    assert block_of(model.first.weight.grad) == Block("gradients", "Net.first", "x = self.first(x)", True)
    assert_sums(list(model.parameters()), optimizer)


def test_code_from_inductors_cache_names_the_lines_of_the_present_source(compiling, tmp_path):
    source = "def multiply(x):\n    square = x @ x\n    return square @ x\n"
    for name, heading in [("model.py", ""), ("model.py", "\n"), ("copy.py", "\n\n")]:
        torch.compiler.reset()
        sys.modules["torch._inductor.codecache"].PyCodeCache.cache_clear()
        linecache.clearcache()
        (tmp_path / name).write_text(heading + source)
        compiled = torch.compile(runpy.run_path(str(tmp_path / name))["multiply"])
        assert block_of(compiled(batch(7, 7))).source == "return square @ x"
        (tmp_path / name).write_text("")
    assert compiling["inductor"]["fxgraph_cache_hit"] >= 2


def test_a_compiled_optimizers_step_shows_at_the_next_pass(compiling):
    model = Net().to(DEVICE)
    optimizer, before = torch.optim.SGD(model.parameters(), momentum=0.9), steps()
    step = torch.compile(lambda: optimizer.step(), backend="aot_eager")
    for _ in range(4):
        for _ in range(2):
            model(batch(5, 32)).sum().backward()
        step()
    assert compiling["stats"]["unique_graphs"] > 0
    assert steps() - before == 3
    assert_sums(list(model.parameters()), optimizer)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this release has no TorchScript")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_still_compiles_modules_and_profiler_ranges():
    class Ranged(nn.Linear):
        def forward(self, x):
            with torch.autograd.profiler.record_function("range"):
                return x @ self.weight

    model, x = Ranged(8, 8).to(DEVICE), batch(8, 8)
    assert torch.equal(torch.jit.script(model)(x), model(x))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this release has no TorchScript")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_survey_adds_nothing_to_a_trace():
    from tidemark._watch import torch_categories

    class Surveyed(nn.Linear):
        def forward(self, x):
            torch_categories.TrainingSurveys().on_occasion()
            return super().forward(x)

    bystander, model, x = Net().to(DEVICE), Surveyed(8, 8).to(DEVICE), batch(8, 8)
    bystander.table = nn.Parameter(batch(4, 4).to_sparse())
    traced = torch.jit.trace(model, x)
    assert [node.kind() for node in traced.graph.nodes()] == ["prim::GetAttr", "prim::GetAttr", "aten::linear"]
    assert block_of(bystander.head.weight)[:2] == ("parameters", "Net.head")


# Distributed models. DDP comes last, as NCCL holds on to its buckets after the model has gone.


@pytest.mark.usefixtures("process_group")
def test_sharded_parameters():
    from torch.distributed.fsdp import fully_shard

    mesh = torch.distributed.device_mesh.init_device_mesh(DEVICE, (1,))
    model = fully_shard(Net().to(DEVICE), mesh=mesh, reshard_after_forward=True)
    optimizer = torch.optim.Adam(model.parameters())
    train(model, optimizer, 3)
    assert_sums(list(model.parameters()), optimizer, lambda one: getattr(one, "_local_tensor", one))


@pytest.mark.usefixtures("process_group")
def test_gradients_in_ddps_buckets():
    model = nn.parallel.DistributedDataParallel(Net().to(DEVICE), gradient_as_bucket_view=True)
    optimizer = torch.optim.Adam(model.parameters())
    train(model, optimizer, 2)
    # DDP has replaced its first buckets by now, but NCCL holds them until its watchdog has seen their reduction end.
    time.sleep(1)
    train(model, optimizer, 3)
    assert_sums(list(model.parameters()), optimizer)
    assert block_of(model(batch(5, 32))).module == "Net.head"
