import subprocess
import sys
from pathlib import Path


def test_no_network_leaves_a_tensor_on_the_wrong_device():
    """In a process of its own, since torch cannot forget a device."""
    script = Path(__file__).with_name("other_device.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["mcnne", "densenet", "plain_cnn", "severity"], done.stderr
