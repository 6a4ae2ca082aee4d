"""Two real PyTorch ranks share the GPU, under torchrun under `tidemark run`."""

import json
import re
import sys

import pytest
from launching import PATIENCE, eventually, scrape, series_in, shell_fixture  # noqa: F401

TRAINING = """
import json, os, pathlib, sys
import torch, torch.distributed as distributed

rank = int(os.environ["RANK"])
distributed.init_process_group("gloo", f"file://{pathlib.Path.cwd()}/group", rank=rank, world_size=2)
weights = torch.ones((rank + 1) << 26, device="cuda:0")
total = weights[:1].cpu() * (rank + 1)
distributed.all_reduce(total)
figures = {"rank": rank, "id": os.getpid(), "total": total.item(), "reserved": torch.cuda.memory_reserved()}
os.write(1, json.dumps(figures).encode() + b"\\n")
sys.stdin.read()
distributed.destroy_process_group()
"""


def torchrun(shell):
    """The ranks meet through files and talk on loopback, so nothing listens on the network."""
    (shell.folder / "train.py").write_text(TRAINING)
    shell.variables |= {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "OMP_NUM_THREADS": "1"}
    meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={shell.folder}/rendezvous"]
    return [sys.executable, "-m", "torch.distributed.run", *meeting, "--local-addr=127.0.0.1", "--nproc-per-node=2"]


@pytest.mark.gpu
@pytest.mark.needs("torch")
def test_two_ranks_are_scraped_watched_and_recorded(shell):
    launcher, address = shell.serve("--record", "run.tidemark", "--", *torchrun(shell), "train.py")
    reports = (json.loads(line) for line in launcher.stdout if line.startswith("{"))
    ranks = {figures["rank"]: figures for _, figures in zip(range(2), reports, strict=False)}
    assert [figures["total"] for figures in ranks.values()] == [3, 3], launcher.communicate(timeout=PATIENCE)[1]

    eventually(lambda: {value for _, value in series_in(scrape(address), "tidemark_run_process_up")} == {1})
    text = scrape(address)
    frame = shell.run("tidemark", "top", "--once", str(launcher.pid)).stdout
    for rank, figures in ranks.items():
        labels = {"rank": str(rank), "device": "cuda:0", "kind": "device", "library": "libc10_cuda"}
        assert [value for _, value in series_in(text, "tidemark_library_bytes", **labels)] == [figures["reserved"]]
        assert re.search(rf"{rank} +{figures['id']} +cuda:0 device", frame)

    _, summary = launcher.communicate(timeout=PATIENCE)
    assert launcher.returncode == 0, summary
    assert "tidemark: 2 processes" in summary
    assert re.search(r"in rank 1 on cuda:0.*\n +By library +libc10_cuda 512 MiB", summary)
    for rank, figures in ranks.items():
        report = shell.report(f"run.rank{rank}.tidemark")
        assert (report["process"]["rank"], report["process"]["id"]) == (rank, figures["id"])
        assert report["peak_live_bytes"] >= figures["reserved"] == (rank + 1) << 28
        assert not report["truncated"]
