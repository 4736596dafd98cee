"""Strategies and parts, as docs/sharing.md describes them."""

import ast
import itertools
import json
from pathlib import Path

import pytest

from support.projects import Project, compiled, op, shaders, strategies, the_error
from support.tiny_ops import step, variant
from support.type_checks import assert_well_typed

PORTS = {
    "inputs": {"x": {"dtype": "T"}},
    "outputs": {"y": {"dtype": "T"}},
    "typeConstraints": {"T": ["float32", "float16"]},
}
COPIES = PORTS | {"variants": [variant()]}


def field(name, value):
    return {"name": name, "type": "u32", "value": value}


def params(*fields):
    return {"name": "params", "struct": list(fields)}


def scratch(name, shape):
    return {"id": name, "dtype": "float32", "shape": shape}


def copying(**keys):
    """A strategy whose one pass has `keys`."""
    return PORTS | {"variants": [variant(passes=[step(**keys)])]}


BASE = PORTS | {
    "description": "What any row kernel needs.",
    "inputs": {"x": {"dtype": "T"}, "bias": {"dtype": "T", "optional": True}},
    "attributes": {"axis": {"default": -1}},
    "needs": {
        "width": {"type": "size", "description": "The length of a row."},
        "lanes": {"type": "positive", "default": "4 if width % 4 == 0 else 1"},
        "exact": {"type": "bool", "default": False},
        "tensors": {"type": "bindings", "parameters": {"element": "string"}},
        "extra": {"type": "fields", "optional": True},
        "before": {"type": "passes", "optional": True},
        "shader": {"type": "shader", "parameters": {"lanes": "positive", "tag": "string"}},
    },
    "tunables": {"THREADS": {"default": 64}, "WIDE": {"default": 16}},
    "derive": {
        "count": {"value": "numel(shapes.x) / max(1, width)", "type": "size"},
        "third": "shapes.x[2] * 2",
    },
    "when": ["ranks.x >= 1", "not present.bias or numel(shapes.bias) == width"],
    "intermediates": [scratch("sums", "count + 1"), scratch("deep", "third + 1")],
    "parts": {
        "sizes": {"fields": [field("count", "count"), {"part": "extra"}]},
        "sweep": {
            "parameters": {"label": "string", "groups": {"type": "size", "default": 1}},
            "derive": {"element": "'vec4<f32>' if lanes == 4 else T"},
            "passes": [
                {
                    "name": "$label",
                    "shader": {"part": "shader", "with": {"tag": "label ~ groups"}},
                    "bindings": ["tensors", "sums", params({"part": "sizes"})],
                    "dispatch": {"x": "groups", "y": "tunables.THREADS"},
                }
            ],
        },
    },
    "variants": [
        {"id": "plain", "passes": [{"part": "before"}, {"part": "sweep", "with": {"label": "'P'"}}]}
    ],
}
WIDE = {
    "use": ["base"],
    "attributeConstraints": {"axis": {"values": [-1, 0]}},
    "tunables": {"WIDE": {"default": 8}},
    "variants": [
        {
            "id": "wide",
            "priority": 1,
            "when": ["width >= tunables.WIDE"],
            "tunables": {"STEPS": {"default": 2}},
            "derive": {"groups": "count + 3"},
            "passes": [
                {
                    "repeat": {"count": "tunables.STEPS", "index": "i"},
                    "passes": [{"part": "sweep", "with": {"label": "'Step' ~ repeat.i"}}],
                },
                {"part": "sweep", "when": ["exact"], "with": {"label": "'Again'", "groups": 7}},
            ],
        }
    ],
}
DEEP = {
    "use": ["base"],
    "when": ["ranks.x <= 3"],
    "variants": [
        variant("deep", priority=1, when=["third > 4"], passes=[step(bindings=["x", "y", "deep"])])
    ],
}
ROW_SHADER = "{{ env.wgsl.resourceDeclarations }}\n// {{ lanes }} {{ tag }} {{ width }} {{ exact }}"


def row_op(name, source, **keys):
    bound = [
        {"name": "x", "arg": source, "elementType": "$element"},
        {"arg": "bias", "when": ["present.bias"]},
        "y",
    ]
    parts = {"tensors": {"bindings": bound}, "shader": {"shader": "row.wgsl.jinja"}}
    return op(
        name,
        inputs={source: {"dtype": "T"}, "bias": {"dtype": "T", "optional": True}},
        outputs={"y": {"dtype": "T", "shape": f"shapes.{source}"}},
        derive={"width": f"dim(shapes.{source}, attrs.axis)"} | keys.pop("derive", {}),
        parts=parts | keys.pop("parts", {}),
        **keys,
    )


ROWS = (
    strategies(base=BASE, wide=WIDE, deep=DEEP)
    | strategies(wider={"use": ["wide"], "tunables": {"WIDE": {"default": 5}}})
    | shaders(row=ROW_SHADER)
    | row_op("Plain", "x", use=["base"], derive={"exact": "true if present.bias"})
    | row_op(
        "Diamond",
        "input",
        use=["deep", "wider"],
        portAliases={"x": "input"},
        tunables={"THREADS": {"default": 32}},
        derive={"exact": "present.bias", "lanes": 1},
        parts={
            "extra": {"fields": [field("width", "width")]},
            "before": {
                "intermediates": [scratch("early", [2, "count"])],
                "passes": [step(name="Own", bindings=["input", "early"], dispatch={"x": 1})],
            },
        },
        variants=[
            variant(
                "own",
                priority=1,
                when=["count == 5"],
                tunables={"WIDE": {"default": 3}},
                passes=[step(bindings=["input", "y", "sums"], dispatch={"x": "tunables.WIDE"})],
            )
        ],
    )
)


@pytest.fixture(scope="module")
def rows(tmp_path_factory, build_package):
    return Project(tmp_path_factory.mktemp("rows"), ROWS, build_package)


@pytest.fixture
def project(tmp_path, build_package):
    return lambda files, **options: Project(tmp_path, files, build_package, **options)


def variants_agreed(project, name, source):
    shapes = [(), (3,), (2, 4), (5, 8), (2, 6), (0, 4), (2, 0), (2, 2, 2), (2, 2, 12), (1, 1, 1, 4)]
    return {
        project.agreed(name, {source: shape} | bias, attrs={"axis": axis})
        for shape, axis in itertools.product(shapes, (-1, 0, 1))
        for bias in ({}, {"bias": shape[-1:]})
    }


class TestPlans:
    def test_they_agree_with_the_interpreter(self, rows):
        assert variants_agreed(rows, "Plain", "x") == {"plain", None}
        assert variants_agreed(rows, "Diamond", "input") == {"own", "deep", "wide", "plain", None}

    def test_the_package_is_well_typed(self, rows):
        assert_well_typed(rows.ops)

    def test_without_templates(self, project):
        planner = project(ROWS, plan_only=True)
        assert "wide" in variants_agreed(planner, "Diamond", "input")
        assert_well_typed(planner.ops)

    def test_ties_go_to_the_op_and_then_to_strategies_in_order(self, rows):
        assert list(rows.ops.Diamond.definition.variants) == ["own", "deep", "wide", "plain"]

    def test_only_a_strategys_passes_get_the_ops_name(self, rows):
        assert [each.name for each in rows.plan("Diamond", (2, 3)).passes] == ["Own", "Diamond.P"]

    def test_the_nearest_default_of_a_tunable_holds_until_the_user_sets_it(self, rows):
        assert rows.plan("Plain", (2, 6)).passes[0].dispatch == (1, 64, 1)
        assert [p.dispatch for p in rows.plan("Diamond", (2, 6)).passes] == [(5, 32, 1)] * 2
        tuned = rows.plan("Diamond", (2, 6), tunables={"THREADS": 9, "STEPS": 3})
        assert [p.dispatch for p in tuned.passes] == [(5, 9, 1)] * 3
        assert rows.plan("Diamond", (2, 6), tunables={"WIDE": 7}).variant == "plain"

    def test_an_intermediate_exists_only_where_it_is_bound(self, rows):
        assert [buffer.name for buffer in rows.plan("Plain", (2, 3)).scratch] == ["sums"]

    def test_an_undefined_bool_is_false(self, rows):
        assert rows.plan("Plain", (2, 3)).passes[0].wgsl.endswith("// 1 P1 3 false")

    @pytest.mark.parametrize(
        ("declared", "value"),
        [
            ("size", "ranks.x / 4"),
            ("size", "shapes.x[5]"),
            ("float", "shapes.x[5]"),
            ("string", "'a' if ranks.x > 5"),
            ("list[int]", "[ranks.x / 4]"),
            ("list[int]", "[shapes.x[5]]"),
            ("list[int]", "shapes.x if ranks.x > 5"),
        ],
    )
    def test_a_value_that_turns_out_not_to_fit_is_refused(self, project, declared, value):
        needs = copying(shader="shown.wgsl.jinja") | {"needs": {"n": declared}}
        files = strategies(s=needs) | op(use=["s"], derive={"n": value}) | shaders(shown="{{ n }}")
        built = project(files)
        with pytest.raises(built.ops.NoVariantError, match="cannot compute n"):
            built.plan("Tiny", (2, 3))

    def test_a_part_sees_nothing_of_the_place_that_uses_it(self, project):
        shown = "// {{ local is defined }}"
        strategy = PORTS | {
            "parts": {"shown": {"shader": "shown.wgsl.jinja"}},
            "variants": [variant(derive={"local": 1}, passes=[step(shader={"part": "shown"})])],
        }
        built = project(strategies(s=strategy) | op(use=["s"]) | shaders(shown=shown))
        assert built.agreed("Tiny", {"x": (2,)}) == "only"
        assert built.plan("Tiny", (2,)).passes[0].wgsl == "// false"

    def test_two_strategies_may_need_one_value(self, project):
        first, second = (
            PORTS | {"needs": {"n": "size"}, "variants": [variant(name, when=[guard])]}
            for name, guard in (("small", "n < 4"), ("large", "n > 4"))
        )
        user = op(use=["a", "b"], derive={"n": "numel(shapes.x)"})
        built = project(strategies(a=first, b=second) | user)
        assert [built.agreed("Tiny", {"x": (n,)}) for n in (3, 4, 5)] == ["small", None, "large"]

    def test_each_file_keeps_the_passes_that_its_variants_repeat(self, project):
        def pair(first):
            passes = [step(dispatch={"x": first + 1})]
            ranks = zip("pq", (first, first + 1), strict=True)
            return [
                variant(f"{n}{first}", when=[f"ranks.x == {r}"], passes=passes) for n, r in ranks
            ]

        files = strategies(a=PORTS | {"variants": pair(0)}, b=PORTS | {"variants": pair(2)})
        built = project(files | op(use=["a", "b"], variants=pair(4)))
        chosen = [built.agreed("Tiny", {"x": (2,) * rank}) for rank in range(6)]
        assert chosen == ["p0", "q0", "p2", "q2", "p4", "q4"]

    def test_aliases_pass_through_a_strategy_between(self, project):
        between = {"use": ["s"], "portAliases": {"x": "m"}, "inputs": {"m": X}}
        user = op(
            use=["between"],
            inputs={"data": X},
            outputs={"result": X | {"shape": "shapes.data"}},
            portAliases={"m": "data", "y": "result"},
        )
        built = project(strategies(s=COPIES | {"when": ["ranks.x == 1"]}, between=between) | user)
        assert built.agreed("Tiny", {"data": (2,)}) == "only"
        assert built.explain("Tiny", (2, 2)).common_cause().expected == "data.rank == 1"

    def test_a_parts_fields_may_have_any_names(self, project):
        fields = [field(name, 1) for name in ("name", "struct_name", "fields", "class")]
        passes = [step(bindings=["y", params({"part": "f"}, field("last", 2))])]
        built = project(op(parts={"f": {"fields": fields}}, variants=[variant(passes=passes)]))
        assert built.agreed("Tiny", {"x": (2,)}) == "only"

    def test_an_ops_part_may_name_its_pass_by_a_parameter(self, project):
        part = {"parameters": {"label": "string"}, "passes": [step(name="$label")]}
        passes = [{"part": "named", "with": {"label": "'First'"}}, step(name="$label")]
        built = project(op(parts={"named": part}, variants=[variant(passes=passes)]))
        assert [each.name for each in built.plan("Tiny", (2,)).passes] == ["First", "$label"]

    def test_it_runs(self, project):
        built = project(strategies(s=COPIES) | op(use=["s"]))
        assert built.ops.Tiny()([1.0, -2.0]).tolist() == [1.0, -2.0]


class TestExplain:
    def clause(self, rows, cause):
        lines = (Path(rows.ops.__file__).parents[1] / cause.file).read_text().split("\n")
        return cause.file.partition("/")[2], lines[cause.line - 1].strip()

    def test_a_strategys_guard_in_the_ops_own_words(self, rows):
        cause = rows.explain("Diamond", (1, 1, 1, 4)).common_cause()
        assert self.clause(rows, cause) == ("strategies/deep.py", "require(c.x.rank <= 3)")
        assert str(cause).endswith("expected input.rank <= 3")
        assert "x " not in str(cause)

    def test_a_variants_guard(self, rows):
        passed = {e.variant: e.causes[0] for e in rows.explain("Diamond", (2, 3)).passed_over}
        assert self.clause(rows, passed["wide"]) == (
            "strategies/wide.py",
            "require(c.width >= c.WIDE)",
        )
        assert "cannot compute third" in str(passed["deep"])

    def test_the_error_names_the_place(self, rows):
        with pytest.raises(rows.ops.NoVariantError, match=r"strategies/base\.py:\d+"):
            rows.plan("Diamond", (2, 3), (4,))


class TestModules:
    def test_a_strategys_files_do_not_depend_on_its_users(self, tmp_path):
        def shared(*sources):
            files = compiled(tmp_path, ROWS, sources)
            return {name: text for name, text in files.items() if "strategies/base" in name}

        assert shared("manifests/test.Plain") == shared("manifests/test.Diamond") != {}

    def test_a_changed_guard_changes_one_line(self, tmp_path):
        before = compiled(tmp_path, ROWS)
        after = compiled(tmp_path, ROWS | strategies(deep=DEEP | {"when": ["ranks.x <= 4"]}))
        changed = [
            (name, new.strip())
            for name in after
            if name.endswith(".py")
            for old, new in zip(before[name].split("\n"), after[name].split("\n"), strict=True)
            if old != new
        ]
        assert changed == [("tiny/strategies/deep.py", "require(c.x.rank <= 4)")]

    def test_awkward_names(self, project):
        words = ["class", "c", "self", "check", "select", "Call", "Port", "derived", "tunable"]
        words += ["int", "read", "Plan", "Scratch", "dim_", "require", "shader", "tiny", "passes"]
        files = {}
        for index, word in enumerate(words):
            part = {
                "parameters": {word: "size"},
                "passes": [step(id=word, dispatch={"x": f"{word} + dim(shapes.x, 0)"})],
            }
            use = {"part": word, "with": {word: 2}}
            strategy = PORTS | {
                "needs": {word: "size"},
                "when": [f"{word} > 0"],
                "parts": {word: part},
                "variants": [variant(word, when=["ranks.x == 1"], passes=[use])],
            }
            own = [variant(f"{word}_", when=["ranks.x == 2"], passes=[use])]
            files |= strategies(**{word: strategy})
            files |= op(f"Op{index}", use=[word], derive={word: "ranks.x"}, variants=own)
        built = project(files)
        for index, word in enumerate(words):
            assert built.agreed(f"Op{index}", {"x": (3,)}) == word
            assert built.agreed(f"Op{index}", {"x": (3, 1)}) == f"{word}_"
            assert built.explain(f"Op{index}", ()).common_cause().line
        assert_well_typed(built.ops)

    @pytest.mark.parametrize("text", ['"""\nescaped()\n"""', "\\", "a\rescaped()\x00\u2028{x}"])
    def test_text_stays_text(self, tmp_path, text):
        about = {"description": text}
        parameters = {f"p{text}": {"type": "string", "default": json.dumps(text)} | about}
        strategy = PORTS | about
        strategy |= {
            "needs": {text: {"type": "size"} | about, "gap": {"type": "passes"} | about},
            "tunables": {text: {"default": text} | about},
            "derive": {"d": {"value": "ranks.x", "type": "size"} | about},
            "parts": {"p": {"parameters": parameters, "passes": [step(name=text)]} | about},
            "variants": [variant(text, passes=[{"part": "p"}, {"part": "gap"}], **about)],
        }
        user = op(use=["s"], derive={text: 1}, parts={"gap": {"passes": [step()]} | about})
        for name, code in compiled(tmp_path, strategies(s=strategy) | user).items():
            if name in ("tiny/strategies/s.py", "tiny/test/tiny.py"):
                calls = (n.func for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Call))
                assert "escaped" not in map(ast.unparse, calls)
                assert code.replace("\n", "").isprintable()


def one(strategy, **keys):
    """An op with `keys` that uses `strategy`."""
    return strategies(s=COPIES | strategy) | op(use=["s"], **keys)


def two(first, second, **keys):
    return strategies(a=COPIES | first, b=PORTS | second) | op(use=["a", "b"], **keys)


def using(part, use):
    return op(parts={"p": part}, variants=[variant(passes=[{"part": "p"} | use])])


OP, S = "test.Tiny/manifest.json", "strategies/s.json"
PASSES = {"passes": [step()]}
TAKES_N = PASSES | {"parameters": {"n": "positive"}}
NEEDS_TENSORS = {"needs": {"more": "bindings"}} | copying(bindings=["x", "y", "more"])
X = {"dtype": "T"}
TWO_INPUTS = {"x": X, "z": X}
MISTAKES = {
    "no such strategy": (op(use=["s"]), f"{OP}: use[0]", "there is no 'strategies/s.json'"),
    "a path for a name": (op(use=["../s"]), f"{OP}: use[0]", "a strategy's name"),
    "not an object": (strategies(s="[]") | op(use=["s"]), S, "object"),
    "uses itself": (one({"use": ["s"]}), f"{S}: use[0]", "a cycle: s.json > s.json"),
    "cycle of strategies": (
        two({"use": ["b"]}, {"use": ["a"]}),
        "strategies/b.json: use[0]",
        "a cycle: a.json > b.json > a.json",
    ),
    "no variant": (strategies(s=PORTS) | op(use=["s"]), OP, "has a variant"),
    "unmet value": (one({"needs": {"n": "size"}}), OP, f"{S} needs n: derive it"),
    "unmet part": (one(NEEDS_TENSORS), OP, "needs more: define it under parts"),
    "wrong kind": (
        one({"needs": {"n": "size"}}, derive={"n": "'a'"}),
        f"{OP}: derive.n",
        "n must be size, got string",
    ),
    "wrong sign": (one({"needs": {"n": "positive"}}, derive={"n": 0}), f"{OP}: derive.n", "got 0"),
    "a fraction": (one({"needs": {"n": "int"}}, derive={"n": 0.5}), f"{OP}: derive.n", "got 0.5"),
    "wrong default": (
        one({"needs": {"n": {"type": "bool", "default": 1}}}),
        f"{S}: needs.n",
        "must be bool",
    ),
    "unknown type": (one({"needs": {"n": "sise"}}), f"{S}: needs.n", "size"),
    "type of a derive": (
        one({"derive": {"n": {"value": "dtypes.T", "type": "size"}}}),
        f"{S}: derive.n",
        "must be size",
    ),
    "a user's name": (
        one({"when": ["n > 1"]}, derive={"n": 1}),
        f"{S}: when[0]",
        "unknown name 'n'",
    ),
    "a user's port": (
        one({"when": ["not present.z"]}, inputs=TWO_INPUTS),
        f"{S}: when[0]",
        "present.z is undefined here",
    ),
    "a user's attribute, with a default": (
        one({"derive": {"n": "attrs.k | default(1)"}}, attributes={"k": {"default": 2}}),
        f"{S}: derive.n",
        "attrs.k is undefined here",
    ),
    "a user's value in a template": (
        one({}, derive={"exact": True}) | shaders(main="\n{% if exact %}a{% endif %}"),
        "shaders/main.wgsl.jinja: line 2",
        "exact is undefined here",
    ),
    "a misspelt kind of part": (
        one(NEEDS_TENSORS | {"needs": {"more": "binding"}}),
        f"{S}: needs.more",
        "did you mean 'bindings'?",
    ),
    "onnx names that swap a strategy's ports": (
        one({"inputs": TWO_INPUTS}, inputs={"x": X | {"onnx": "z"}, "z": X | {"onnx": "x"}}),
        f"{OP}: inputs.z",
        "both would be x in Python: change its `onnx` name",
    ),
    "cycle of needs": (
        one({"needs": {"n": "size"}, "derive": {"m": "n + 1"}}, derive={"n": "m"}),
        f"{OP}: derive.n",
        "n depends on itself",
    ),
    "meets its own need": (
        one({"needs": {"n": "size"}, "derive": {"n": 1}}),
        f"{S}: derive.n",
        "already has",
    ),
    "derived again": (one({"derive": {"n": 1}}, derive={"n": 2}), f"{OP}: derive.n", S),
    "derived by both": (
        two({"derive": {"n": 1}}, {"derive": {"n": 2}}),
        "strategies/b.json: derive.n",
        "a.json already has the value n",
    ),
    "needed with two types": (
        two({"needs": {"n": "size"}}, {"needs": {"n": "string"}}, derive={"n": 1}),
        "strategies/b.json: needs.n",
        "a.json",
    ),
    "a derive and a port": (
        one({"derive": {"z": 1}}, inputs=TWO_INPUTS),
        f"{OP}: inputs.z",
        f"{S} already has the value z",
    ),
    "attribute again": (
        one({"attributes": {"k": {}}}, attributes={"k": {}}),
        f"{OP}: attributes.k",
        S,
    ),
    "tunable's type": (
        one({"tunables": {"K": {"default": 1}}}, tunables={"K": {"default": "a"}}),
        f"{OP}: tunables.K",
        "default",
    ),
    "variant again": (one({}, variants=[variant()]), f"{OP}: variants[only]", "duplicate variant"),
    "two constraints": (
        strategies(a=PORTS, b=PORTS | {"typeConstraints": {"T": ["int32"]}}, s={"use": ["a", "b"]})
        | op(use=["s"], variants=[variant()]),
        S,
        "different dtypes for T",
    ),
    "no such port": (one({"inputs": TWO_INPUTS}), OP, "needs the port z"),
    "optional port": (
        one({"inputs": TWO_INPUTS}, inputs=TWO_INPUTS | {"z": {"dtype": "T", "optional": True}}),
        f"{OP}: inputs.z",
        "a required input of dtype T",
    ),
    "alias of nothing": (one({}, portAliases={"q": "x"}), f"{OP}: portAliases.q", "'q'"),
    "alias to nothing": (one({}, portAliases={"x": "q"}), f"{OP}: portAliases.x", "'q'"),
    "alias hides a port": (
        one({}, inputs=TWO_INPUTS, portAliases={"x": "z"}),
        f"{OP}: inputs.x",
        f"{S} already has the port x",
    ),
    "two aliases of one port": (
        strategies(s=COPIES, a={"use": ["s"], "portAliases": {"x": "m"}, "inputs": {"m": X}})
        | strategies(b={"use": ["s"]})
        | op(
            use=["a", "b"],
            inputs={"m": X, "k": X},
            outputs={"y": X},
            portAliases={"x": "k"},
        ),
        f"{OP}: portAliases.x",
        "a.json has given x a port already",
    ),
    "strategies in two orders": (
        two({"use": ["c", "d"]}, {"use": ["d", "c"]}) | strategies(c={}, d={}),
        OP,
        "in different orders",
    ),
    "a uniform with no field": (
        one(
            {"needs": {"f": {"type": "fields", "optional": True}}}
            | copying(bindings=["y", params({"part": "f"})])
        ),
        OP,
        "params gets no field",
    ),
    "a need that closes a cycle through a shape": (
        one(
            {"needs": {"n": "size"}, "derive": {"m": "numel(shapes.y)"}},
            derive={"n": "m"},
            outputs={"y": X | {"shape": ["n"]}},
        ),
        f"{OP}: outputs.y.shape",
        "depends on itself",
    ),
    "part of two kinds": (
        op(parts={"p": PASSES | {"bindings": ["x"]}}),
        f"{OP}: parts.p",
        "exactly one of",
    ),
    "part of the wrong kind": (
        one(NEEDS_TENSORS, parts={"more": PASSES}),
        f"{OP}: parts.more",
        "needs bindings",
    ),
    "part again": (one({"parts": {"p": PASSES}}, parts={"p": PASSES}), f"{OP}: parts.p", S),
    "part in itself": (using({"passes": [{"part": "p"}]}, {}), f"{OP}: parts.p", "on itself"),
    "unknown part": (using(PASSES, {"part": "q"}), f"{OP}: variants[only].passes[0]", "'q'"),
    "unknown shader part": (
        op(variants=[variant(passes=[step(shader={"part": "q"})])]),
        f"{OP}: variants[only].passes[main].shader",
        "'q'",
    ),
    "missing argument": (using(TAKES_N, {}), f"{OP}: variants[only].passes[0]", "p needs n"),
    "stray argument": (using(PASSES, {"with": {"n": 1}}), OP, "no parameter 'n'"),
    "bad argument": (using(TAKES_N, {"with": {"n": 0}}), OP, "n must be positive, got 0"),
    "computed default": (
        using(PASSES | {"parameters": {"n": {"type": "size", "default": "ranks.x"}}}, {}),
        f"{OP}: parts.p.parameters.n",
        "default",
    ),
    "binding twice": (one(NEEDS_TENSORS, parts={"more": {"bindings": ["x"]}}), OP, "name 'x'"),
    "written buffer twice": (
        one(NEEDS_TENSORS, parts={"more": {"bindings": [{"name": "again", "arg": "y"}]}}),
        S,
        "bind one buffer",
    ),
    "field twice": (
        one(
            {"needs": {"more": "fields"}}
            | copying(bindings=["y", params(field("n", 1), {"part": "more"})]),
            parts={"more": {"fields": [field("n", 2)]}},
        ),
        OP,
        "the field 'n' twice",
    ),
    "field twice in an optional binding": (
        op(
            parts={
                "n": {"fields": [field("n", 2)]},
                "p": {"bindings": [params(field("n", 1), {"part": "n"})]},
            },
            variants=[variant(passes=[step(bindings=[{"part": "p", "when": ["ranks.x > 1"]}])])],
        ),
        OP,
        "the field 'n' twice",
    ),
    "intermediate again in a part": (
        op(
            parts={"p": PASSES | {"intermediates": [scratch("t", 1)]}},
            variants=[variant(intermediates=[scratch("t", 1)], passes=[{"part": "p"}])],
        ),
        f"{OP}: parts.p.intermediates[t]",
        "variants[only].intermediates[t] has this id",
    ),
    "constraints that exclude each other": (
        one(
            {"attributes": {"k": {}}, "attributeConstraints": {"k": {"values": [1]}}},
            attributeConstraints={"k": {"values": [2]}},
        ),
        OP,
        "the constraints on k allow no value",
    ),
    "intermediate again": (
        one({"intermediates": [scratch("t", 1)]}, intermediates=[scratch("t", 2)]),
        f"{OP}: intermediates[t]",
        S,
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_error_with_its_place(tmp_path, mistake):
    files, place, words = MISTAKES[mistake]
    error = the_error(tmp_path, files)
    assert error.startswith(place) and words in error, error


def test_a_variant_may_find_the_tunable_of_another_undefined(tmp_path):
    tuned = variant("tuned", when=["ranks.x == 1"], tunables={"K": {"default": 2}})
    other = variant("other", when=["ranks.x > tunables.K | default(7)"])
    files = compiled(tmp_path, one({"variants": [tuned, other]}))
    assert "require(c.x.rank > 7)" in files["tiny/strategies/s.py"]


def test_a_missing_strategy_is_likened_only_to_one_with_a_near_name(tmp_path):
    files = strategies(flat=COPIES)
    assert "did you mean" in the_error(tmp_path, files | op(use=["flta"]))
    assert "did you mean" not in the_error(tmp_path, files | op(use=["jump"]))


def test_a_broken_strategy_is_reported_once_for_all_its_users(tmp_path):
    files = one({"when": ["nothing"]}) | op("Other", use=["s"])
    assert the_error(tmp_path, files).startswith(f"{S}: when[0]")
