"""The generator leaves out what it can prove, and proves nothing that is false."""

import ast
import random

import pytest

from support.projects import Project, op, shaders
from support.tiny_ops import manifest, op_module, step, variant
from support.type_checks import assert_well_typed

INPUTS = {"x": {"dtype": "T"}, "bias": {"dtype": "T", "optional": True}}


def code(tmp_path, *variants, **keys):
    """The op's module, in a form that does not depend on how its lines wrap."""
    source = manifest(inputs=INPUTS, variants=list(variants), **keys)
    return ast.unparse(ast.parse(op_module(tmp_path, source)))


def grid_of(tmp_path, size, when=None, **keys):
    only = variant(passes=[step(dispatch={"x": size})], **({"when": when} if when else {}))
    return code(tmp_path, only, **keys).partition("dispatch=grid(")[2].partition("\n")[0][:-2]


@pytest.mark.parametrize(
    ("when", "size", "emitted"),
    [
        (["present.bias"], "2 if present.bias else 3", "2"),
        (["not present.bias"], "2 if present.bias else 3", "3"),
        (["ranks.x == 1 and present.bias"], "2 if ranks.x != 1 else 3", "3"),
        (["not (ranks.x > 1 or present.bias)"], "2 if present.bias else 3", "3"),
        (["ranks.x > 1 or present.bias"], "2 if present.bias else 3", "2 if c.bias.present else 3"),
        (["numel(shapes.x) % 4 == 0"], "numel(shapes.x) / 4", "c.x.numel // 4"),
        (["numel(shapes.x) % 4 != 0"], "numel(shapes.x) / 4", "c.x.numel / 4"),
        (["numel(shapes.x) % 2 == 0"], "numel(shapes.x) / 4", "c.x.numel / 4"),
        (None, "ranks.x / 1", "c.x.rank"),
        (None, "ceilDiv(10, 4) * ranks.x + 0", "3 * c.x.rank"),
        (None, "numel(shapes.x[:-1])", "numel(c.x.shape[:-1])"),
        (None, "numel(shapes.x[1::2])", "numel(c.x.shape[1::2])"),
        (
            None,
            "numel(shapes.x[:ranks.x / 2])",
            "numel(sliced(c.x.shape, UNDEFINED, c.x.rank / 2))",
        ),
        (None, "shapes.x[1] + shapes.x | length", "c.x.shape[1] + len(c.x.shape)"),
        (None, "shapes.x[0] if present.bias else 2", "c.x.shape[0] if c.bias.present else 2"),
        # These take undefined, so a missing entry must not fail.
        (None, "shapes.x[1] | default(1)", "default(at(c.x.shape, 1), 1)"),
        (None, "2 if shapes.x[1] == 4 else 3", "2 if at(c.x.shape, 1) == 4 else 3"),
        (
            ["present.bias"],
            "sum([size for size in shapes.bias])",
            "sum((size for size in c.bias.shape))",
        ),
        (None, "sum([size for size in shapes.bias])", "sum((size for size in each(c.bias.shape)))"),
    ],
)
def test_what_guards_and_constants_decide(tmp_path, when, size, emitted):
    assert grid_of(tmp_path, size, when) == emitted


def test_a_quotient_by_an_axis_of_the_same_tensor_is_whole(tmp_path):
    assert "floor_div(" in grid_of(tmp_path, "numel(shapes.x) / max(1, dim(shapes.x, 0))")
    assert "floor_div(" not in grid_of(tmp_path, "numel(shapes.y) / max(1, dim(shapes.x, 0))")


def test_a_long_choice_is_a_statement(tmp_path):
    long = " + ".join(f"dim(shapes.x, {axis})" for axis in range(5))
    text = code(tmp_path, variant(), derive={"a": f"{long} if present.bias else 1"}, when=["a > 0"])
    assert "if self.bias.present:\n            return dim(" in text and "return 1\n" in text


def test_a_pass_without_an_id_goes_by_its_name(tmp_path):
    unnamed = {key: value for key, value in step(name="Tiny.Open").items() if key != "id"}
    assert "open_pass = Pass(" in code(tmp_path, variant(passes=[unnamed]))


def test_a_guard_is_tested_once(tmp_path):
    only = variant(when=["wide", "ranks.x > 1 and present.bias"])
    text = code(tmp_path, only, derive={"wide": "ranks.x > 1"}, when=["wide"])
    assert text.count("require(c.wide") == text.count("require(c.bias.present)") == 1


def test_one_variants_guard_says_nothing_of_the_next(tmp_path):
    sized = step(dispatch={"x": "2 if present.bias else 3"})
    text = code(tmp_path, variant("a", when=["present.bias"]), variant("b", passes=[sized]))
    assert "2 if c.bias.present else 3" in text


def test_a_repeated_pass_is_emitted_once(tmp_path):
    variants = [
        variant("biased", when=["present.bias"], passes=[step(bindings=["x", "bias", "y"])]),
        variant("bare", when=["not present.bias"], passes=[step(name="Other")]),
    ]
    text = code(tmp_path, *variants)
    assert text.count(" Pass(") == 1 and "if self.bias.present else None" in text


def test_a_shared_pass_is_named_for_what_is_true_of_all_its_users(tmp_path):
    passes = [step(), step(id="copy", dispatch={"x": 2})]
    biased = variant("rows_bias", when=["present.bias"], passes=passes)
    text = code(tmp_path, biased, variant("rows_no_bias", passes=passes))
    assert "c.rows_pass(), c.rows_copy_pass()" in text


def test_passes_that_bind_in_other_orders_stay_apart(tmp_path):
    swapped = variant("b", passes=[step(bindings=["y", "x"])])
    assert code(tmp_path, variant("a", when=["ranks.x > 1"]), swapped).count(" Pass(") == 2


# Few atoms, so that guards and values often speak of the same thing.
SIZES = ["numel(shapes.x)", "dim(shapes.x, -1)", "attrs.k", "width", "four", "tunables.TILE"]
DIVISORS = ["1", "2", "four", "attrs.k", "width", "max(1, width)", "inner(shapes.x, 0)"]
TESTS = ["present.bias", "wide", "ranks.x > 1", "attrs.k == 2", "numel(shapes.x) % 2 == 0"]
TESTS += ["width % four == 0", "attrs.k % width == 0", "attrs.flag", "ranks.bias == 1", "maybe"]
DERIVES = {
    "four": 4,
    "width": "dim(shapes.x, -1)",
    "wide": "ranks.x > 1",
    "maybe": "attrs.k > 0 if present.bias",
}
SHOWN = "{{ env.wgsl.resourceDeclarations }}\n// {{ a }} {{ b }} {{ on }} {{ tunables.TILE }}"


class RandomOp:
    def __init__(self, rng):
        self.pick, self.rng = rng.choice, rng

    def maybe(self, **keys):
        return {key: value for key, value in keys.items() if self.rng.random() < 0.5}

    def test(self, depth=2):
        if depth == 0 or self.rng.random() < 0.5:
            return self.pick(TESTS)
        a, b, c = (f"({self.test(depth - 1)})" for _ in range(3))
        return self.pick([f"not {a}", f"{a} and {b}", f"{a} or {b}", f"{a} if {b} else {c}"])

    def number(self):
        a, b = self.pick(SIZES), self.pick(DIVISORS)
        quotient = f"{a} {self.pick(['/', '/', '//', '%'])} {b}"
        exact = f"{quotient} if {a} % {b} {self.pick(['==', '!='])} 0 else 7"
        return self.pick([a, quotient, exact, f"{quotient} if ({self.test()}) else {b}"])

    def step(self):
        optional = [
            {"arg": "bias", **self.maybe(when=["present.bias"])},
            "partial",
            {"name": "params", "struct": [{"name": "n", "type": "f32", "value": "a"}]},
        ]
        element = self.pick(["$T", "$T", "$element"])
        return step(
            **self.maybe(name=self.pick("AB"), when=[self.test()]),
            derive=self.maybe(b=self.pick(["a + 1", self.number()]), on=self.test()),
            bindings=[
                {"arg": "x", "elementType": element},
                *(binding for binding in optional if self.rng.random() < 0.3),
                "y",
            ],
            dispatch={"x": self.pick([1, "groups", "groups"])},
        )

    def variant(self, index):
        steps = [self.step() for _ in range(self.pick([1, 2]))]
        repeated = {"repeat": {"count": 2, "index": "i"}, "passes": [self.step()]}
        repeated["passes"][0]["derive"]["b"] = "repeat.i"
        return variant(
            f"v{index}",
            when=[f"attrs.first <= {index}", *(self.test() for _ in range(self.pick([1, 2])))],
            **self.maybe(tunables={"TILE": {"default": index}}),
            derive={
                "a": self.pick(["width", self.number()]),
                "groups": self.pick(["width", "2 if a > 2 else 3"]),
                "element": f"'vec2<f32>' if ({self.test()}) else 'f32'",
            },
            intermediates=[{"id": "partial", "dtype": "float32", "shape": ["groups", index + 1]}],
            passes=steps + [repeated] * (index % 3 == 0),
        )


@pytest.mark.parametrize("seed", range(2))
def test_random_manifests(seed, tmp_path, build_package):
    rng, names, count = random.Random(seed), [f"Op{index}" for index in range(5)], 8
    files = shaders(main=SHOWN)
    for name in names:
        files |= op(
            name,
            inputs=INPUTS,
            attributes={
                "k": {"type": "int"},
                "first": {"type": "int"},
                "flag": {"default": False},
            },
            tunables={"TILE": {"default": 6}},
            derive=DERIVES,
            variants=[RandomOp(rng).variant(index) for index in range(count)],
        )
    built = Project(tmp_path, files, build_package)
    reached = set()
    for _ in range(1000):
        name, shape = rng.choice(names), rng.choice([(3,), (8,), (2, 4), (3, 6), (5, 1), (2, 3, 2)])
        shapes = {"x": shape} | rng.choice([{}, {"bias": (2,)}, {"bias": (2, 2)}])
        attrs = {"k": rng.choice([-8, -3, 1, 2, 12]), "flag": rng.random() < 0.5}
        reached.add(
            (name, built.agreed(name, shapes, attrs=attrs | {"first": rng.randrange(count)}))
        )
    assert len(reached) > len(names) * count // 2
    assert_well_typed(built.ops)
