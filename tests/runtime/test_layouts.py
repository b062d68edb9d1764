"""Random layouts against NumPy and against the device compiler."""

import random

import numpy as np
import pytest

SCALARS = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def random_type(rng, depth, record=False):
    """As layouts.cpp reads it, and as a dtype."""
    if record or (depth > 0 and rng.random() < 0.35):
        fields = [(f"f{index}", *random_type(rng, depth - 1)) for index in range(rng.randint(1, 6))]
        aligned = rng.random() < 0.65
        words = " ".join(f"{name} {text}" for name, text, _ in fields)
        dtype = np.dtype([(name, dtype) for name, _, dtype in fields], align=aligned)
        return f"{'record' if aligned else 'packed'} {len(fields)} {words}", dtype
    if depth > 0 and rng.random() < 0.3:
        count = rng.randint(1, 4)
        text, element = random_type(rng, depth - 1)
        return f"array {count} {text}", np.dtype((element.base, (count, *element.shape)))
    code = rng.choice(SCALARS)
    return code, np.dtype(code)


def leaves(value, path):
    """The path of each scalar in an array of one element, and a view through which to set it."""
    if value.ndim > 1:
        for index in range(value.shape[1]):
            yield from leaves(value[:, index], f"{path}[{index}]")
    elif value.dtype.names:
        for name in value.dtype.names:
            yield from leaves(value[name], f"{path}.{name}")
    else:
        yield path[1:], value


def random_case(rng):
    text, dtype = random_type(rng, 5, record=True)
    memory = bytearray(dtype.itemsize)
    scalars = list(leaves(np.frombuffer(memory, dtype), ""))
    settings = []
    for path, view in rng.sample(scalars, min(len(scalars), 40)):
        number = -rng.randint(1, 100)  # so that no byte of an integer is zero
        view[...] = np.array(number).astype(view.dtype)
        settings.append(f"{path} {view.dtype.kind}{view.dtype.itemsize} {number}")
    return f"{text} {len(settings)} {' '.join(settings)}", dtype, memory.hex()


@pytest.mark.parametrize(
    ("mode", "seed"),
    [("compile", 1), *(pytest.param("run", seed, marks=pytest.mark.gpu) for seed in range(1, 6))],
)
def test_random_layouts_agree(mode, seed, bare, tree, toolkit):
    rng = random.Random(seed)
    cases = [random_case(rng) for _ in range(200)]
    description = "\n".join([str(len(cases)), *(text for text, _, _ in cases)])
    run = bare(tree.program("runtime_layouts"), mode, input=description, env=toolkit)
    assert run.returncode == 0, run
    lines = run.stdout.splitlines()
    assert len(lines) == len(cases)
    for line, (text, dtype, contents) in zip(lines, cases):
        copies = 2 if mode == "run" else 1
        assert line.split() == [str(dtype.itemsize), str(dtype.alignment), *[contents] * copies], text
