"""A local run listens on loopback only and contacts nobody. It is watched inside a network of its own."""

import os
import re
import shutil
import subprocess
import sys

from tests.conftest import needs
from tests.helpers import QUICK_FLAGS, complaints, outputs, table

# The namespace gets an address and a default route that lead nowhere, so that Ray has something to be tempted by.
NETWORK = """ip link set lo up && ip link add near type veth peer name far && ip addr add 192.0.2.1/24 dev near &&
ip link set near up && ip link set far up && ip route add default via 192.0.2.2 && exec "$@" """


def test_a_default_run_stays_on_loopback_and_equals_an_in_process_one(dataset, finished, tmp_path):
    """Ray is imported first, as a caller may have done: by then it has read the variables that keep it private."""
    isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    tools = all(map(shutil.which, ("unshare", "ip", "strace")))
    needs(tools and not subprocess.run([*isolate, "true"]).returncode, "needs unshare, ip and strace")
    work, home, trace = tmp_path / "work", tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    script = "import ray; from graphmod.cli.main import main; main()"
    arguments = ["-c", script, "run", dataset, "-o", work, *QUICK_FLAGS]
    watch = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto,sendmsg", "-o", trace]
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "XDG_", "ORT_"))}
    done = subprocess.run(
        [*isolate, "sh", "-c", NETWORK, "sh", *watch, sys.executable, *arguments],
        env=plain | {"HOME": str(home)},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert (done.returncode, complaints(done.stderr)) == (0, [])
    calls = re.findall(r'(bind|connect|sendto|sendmsg)\(.*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text())
    assert {"bind", "connect"} <= {call for call, _ in calls}
    assert {call for call in calls if call[1].removeprefix("::ffff:") not in ("127.0.0.1", "::1")} == set()
    assert {path.name for path in [*home.iterdir(), *home.glob("*/*")]} <= {
        ".cache",
        ".config",
        "graphmod",
        "matplotlib",
    }
    assert outputs(work) == outputs(finished.masks.parent)
    if sys.version_info < (3, 12):
        backends = {row["learner"]: row["backend"] for row in table(work / "results.parquet")}
        assert (backends["gcn"], backends["spline"]) == ("dgl+numba-cpu", "scipy-cpu")
