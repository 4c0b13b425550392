import subprocess
import sys
from pathlib import Path


def test_500_random_actions_end_cleanly(qapp_args, tmp_path):
    script = Path(__file__).with_name("random_user.py")
    run = subprocess.run(
        [sys.executable, script, "0", "500", tmp_path], capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.splitlines()[-1:]) == (0, ["500 actions"]), run.stderr
