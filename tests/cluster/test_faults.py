import shutil
import subprocess
import sys
from contextlib import suppress

import psutil

import graphmod
from tests.conftest import needs
from tests.helpers import QUICK_FLAGS, command, outputs, until


def test_killing_an_actor_a_node_and_the_driver_changes_nothing(cluster, dataset, finished, tmp_path):
    arguments = ["run", dataset, "-o", tmp_path, "--ray", cluster.address, *QUICK_FLAGS]

    def busy_actor():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith("ray::Worker.run"):
                    return process

    with subprocess.Popen(
        [sys.executable, "-m", "graphmod", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as driver:
        try:
            until(busy_actor).kill()
            until(lambda: list(tmp_path.glob("nodes/**/*.parquet")))
            cluster.remove_node(next(iter(cluster.worker_nodes)))
            cluster.add_node(num_cpus=1)
            until(lambda: list(tmp_path.glob("cache/results/*.parquet")) or driver.poll() is not None)
        finally:
            driver.kill()
    solves = graphmod.status(tmp_path)["solves"]
    assert 0 < solves["done"] < solves["all"]
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    assert outputs(tmp_path) == outputs(finished.masks.parent)


def test_a_workspace_that_workers_cannot_see_is_refused(cluster, dataset, tmp_path):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path]
    needs(shutil.which("unshare") and not subprocess.run([*hide, "true"]).returncode, "needs a mount namespace")
    arguments = [sys.executable, "-m", "graphmod", "run", dataset, "-o", tmp_path, "--ray", cluster.address]
    assert "cannot see it" in subprocess.run([*hide, *arguments], capture_output=True, text=True).stderr
