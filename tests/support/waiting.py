import time


def eventually(condition, patience=30):
    """The condition's first true value. Only a broken test waits out its patience."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
