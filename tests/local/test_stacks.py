import subprocess
import sys

# A finalizer that gives up the GIL, threads whose frames come and go, and collections at every turn.
PROGRAM = """
import gc, threading, time
from topology.runtime.stacks import stacks

class Garbage:
    def __del__(self):
        time.sleep(0.001)

def climb(depth):
    climb(depth - 1) if depth else time.sleep(0.001)

def overwrite(depth, a=1, b=2, c=3, d=4, e=5, f=6, g=7):
    overwrite(depth - 1) if depth else time.sleep(0.001)

def work():
    while True:
        climb(20)
        overwrite(20)

for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
for look in range(1000):
    gc.set_threshold(2 + look % 40)
    garbage = Garbage()
    garbage.cycle = garbage
    del garbage
    assert len(stacks()) == 4
"""


def test_looking_at_running_threads_survives_collections():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
