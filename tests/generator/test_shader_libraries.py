"""Shader libraries: macros and records that templates and manifests import."""

import ast
import importlib

import pytest

from support.projects import Project, compiled, op, shaders, strategies, the_error
from support.tiny_ops import step, variant
from support.type_checks import assert_well_typed

TILES = """\
{# Tiles and their sizes. #}

{# A block of a matrix. #}
{% record Tile(rows: positive, columns: positive = 4, element: string = "f32") %}
  {# How many it holds. #}
  {% set size = rows * columns %}
  {% set half = size / 2 %}
  {% set isSquare = rows == columns %}
{% endrecord %}

{% record Grid(tile: Tile, counts: list[size], padded: bool = false) %}
  {% set total = tile.size * (counts | sum) %}
  {% set flipped = Tile(tile.columns, tile.rows) %}
{% endrecord %}

{# Declares the memory of a tile. #}
{% macro declare(name: string, tile: Tile) %}
var<workgroup> {{ name }}: array<{{ tile.element }}, {{ tile.size }}>;
{% endmacro %}
"""
LOOPS = """\
{% from "./tiles.wgsl.jinja" import Tile, declare %}
{% macro unrolled(count: size, stride: int = 1, scale: float = 0.5, note="a: b") %}
{% for i in range(count) %}
  {{ caller(i * stride) }} // {{ scale }} {{ note }} {{ ceilDiv(count, 2) }}
{% endfor %}
{% endmacro %}

{% macro flag(on: bool) -%} {{ on }} {%- endmacro %}
{% macro countdown(n: size) %}{{ n }}{% if n > 0 %} {{ countdown(n - 1) }}{% endif %}{% endmacro %}
{% macro both(tile: Tile) %}
{{ declare("a", tile) }}{{ declare(tile=Tile(2), name="b") }}
{% endmacro %}
"""
USER = """\
{% from "lib/tiles.wgsl.jinja" import Grid, Tile %}
{% from "lib/loops.wgsl.jinja" import both, countdown, flag, unrolled %}
{% include "parts/piece.wgsl.jinja" %}
{{ both(tile) }}
{% call(i) unrolled(tile.rows * 2 / 2, stride=-2) %}x[{{ i }}]{% endcall %}
{% set grid = Grid(tile, shapes.x) %}
// {{ grid.total }} {{ grid.flipped.rows }} {{ tile.isSquare }} {{ tile.half }} {{ grid.padded }}
// {{ flag(missing) }} {{ flag(ranks.x > 1) }} {{ flag(true if ranks.x > 1) }} {{ countdown(3) }}
// {{ named }}
"""
UNIFORM = {"name": "params", "struct": [{"name": "n", "type": "u32", "value": 1}]}
PIECE = '{% from "../lib/tiles.wgsl.jinja" import declare %}\n{{ declare("p", tile) }}\n'
TILED = shaders(lib__tiles=TILES, lib__loops=LOOPS, user=USER, parts__piece=PIECE) | op(
    **{"import": {"lib/tiles.wgsl.jinja": ["Tile"], "lib/loops.wgsl.jinja": ["countdown"]}},
    derive={"tile": "Tile(dim(shapes.x, 0), element=dtypes.T)", "named": "countdown(ranks.x)"},
    when=["tile.size <= 64"],
    variants=[variant(passes=[step(shader="user.wgsl.jinja", dispatch={"x": "tile.size"})])],
)


@pytest.fixture(scope="module")
def tiled(tmp_path_factory, build_package):
    return Project(tmp_path_factory.mktemp("tiled"), TILED, build_package)


def test_templates_render_as_in_jinja2(tiled):
    chosen = [tiled.agreed("Tiny", {"x": shape}) for shape in [(1,), (4, 3), (3, 0, 2), (17,)]]
    assert chosen == ["only", "only", "only", None]


def test_the_package_is_well_typed(tiled):
    assert_well_typed(tiled.ops)


def test_without_templates_a_manifests_imports_are_still_read(tmp_path, build_package):
    planner = Project(tmp_path, TILED, build_package, plan_only=True)
    assert planner.agreed("Tiny", {"x": (4,)}) == "only"
    assert_well_typed(planner.ops)


def test_a_library_is_a_module_with_its_comments(tiled):
    module = importlib.import_module(f"{tiled.ops.__name__}.shaders.lib.tiles")
    assert "Tiles and their sizes." in module.__doc__
    assert module.Tile.__doc__ == "A block of a matrix."
    assert module.Tile.size.__doc__ == "How many it holds."
    assert module.declare.__doc__ == "Declares the memory of a tile."
    tile = module.Tile(rows=2)
    assert module.declare("t", tile) == "var<workgroup> t: array<f32, 8>;\n"
    with pytest.raises(AttributeError):
        tile.rows = 3


def test_a_comment_cites_parameters_as_python_spells_them(tmp_path):
    library = "{# Calls `workgroupBarrier` if `isShared`. #}\n"
    library += "{% macro wait(isShared: bool) %}{{ isShared }}{% endmacro %}"
    user = '{% from "lib/wait.wgsl.jinja" import wait %}{{ wait(true) }}'
    passes = [step(shader="user.wgsl.jinja")]
    sources = shaders(lib__wait=library, user=user) | op(variants=[variant(passes=passes)])
    code = "".join(compiled(tmp_path, sources).values())
    assert "Calls `workgroupBarrier` if `is_shared`." in code


def test_explain_sees_into_a_record(tiled):
    cause = tiled.explain("Tiny", (17,)).common_cause()
    assert cause.expected == "tile.size <= 64" and "68" in str(cause)


def test_a_changed_line_of_a_macro_changes_one_line(tmp_path):
    before = compiled(tmp_path, TILED)
    after = compiled(tmp_path, TILED | shaders(lib__tiles=TILES.replace("workgroup", "private")))
    changed = [
        name
        for name in after
        if name.endswith(".py")
        for old, new in zip(before[name].split("\n"), after[name].split("\n"), strict=True)
        if old != new
    ]
    assert changed == ["tiny/shaders/lib/tiles.py"]


def importing(names, text, path="lib.wgsl.jinja"):
    return f'{{% from "{path}" import {names} %}}\n{text}'


def macro(signature, body=""):
    return f"{{% macro {signature} %}}{body}{{% endmacro %}}\n"


def record(signature, body=""):
    return f"{{% record {signature} %}}{body}{{% endrecord %}}\n"


def own_op(name, template, **beside):
    files = {"own": template} | beside
    return op(name, variants=[variant(passes=[step(shader="own.wgsl.jinja")])]) | {
        f"manifests/test.{name}/{stem}.wgsl.jinja": text for stem, text in files.items()
    }


def test_a_library_is_the_same_for_all_that_import_it(tmp_path):
    """Even for an op that has a file of the name that the library imports."""
    shared = shaders(lib=importing("n", macro("m()", "{{ n() }}"), "inner.wgsl.jinja"))
    shared |= shaders(published__inner=macro("n()", "shared"))
    user = importing("m", "{{ m() }}")
    files = shared | own_op("A", user, inner=macro("n()", "own")) | own_op("B", user)
    first, second = (compiled(tmp_path, files, [f"manifests/test.{name}"]) for name in "AB")
    for name in ("tiny/shaders/lib.py", "tiny/shaders/inner.py"):
        assert first[name] == second[name]
    assert "shared" in first["tiny/shaders/inner.py"]


def test_a_strategy_may_need_records(tmp_path, build_package):
    imports = {"import": {"lib.wgsl.jinja": ["R"]}}
    strategy = imports | {
        "needs": {"first": "R", "all": "list[R]"},
        "when": ["first.isLarge"],
        "variants": [variant(passes=[step(bindings=[UNIFORM], dispatch={"x": "first.n"})])],
    }
    derive = {"first": "R(ranks.x, share=ranks.x / 2)", "all": "[first, R(1)]"}
    files = strategies(s=strategy) | op(use=["s"], derive=derive, **imports)
    files |= shaders(
        lib=record("R(n: size, share: float = 1)", "{% set isLarge = n > 1 %}"),
        main="//{% for each in all %} {{ each.n }} {{ each.share }}{% endfor %}",
    )
    built = Project(tmp_path, files, build_package)
    assert [built.agreed("Tiny", {"x": (1,) * n}) for n in (1, 2, 3)] == [None, "only", "only"]
    assert built.plan("Tiny", (1, 1)).passes[0].wgsl == "// 2 1 1 1"


def test_one_file_under_two_names(tmp_path, build_package):
    files = shaders(published__lib=macro("m()", "// m"))
    files |= own_op("A", importing("m", "{{ m() }}"))
    files |= own_op("B", importing("m", "{{ m() }}", "published/lib.wgsl.jinja"))
    built = Project(tmp_path, files, build_package)
    assert built.agreed("A", {"x": (1,)}) == built.agreed("B", {"x": (1,)}) == "only"
    module = "tiny/test/b_shaders.py"
    alone = compiled(tmp_path, files, ["manifests/test.B"])
    assert alone[module] == compiled(tmp_path, files)[module]


def test_the_published_folder_comes_last(tmp_path, build_package):
    files = shaders(published__main="// hidden", published__old="// old") | op()
    files |= op("Old", variants=[variant(passes=[step(shader="old.wgsl.jinja")])])
    built = Project(tmp_path, files, build_package)
    assert built.agreed("Tiny", {"x": (1,)}) == built.agreed("Old", {"x": (1,)}) == "only"
    assert "hidden" not in built.plan("Tiny", (1,)).passes[0].wgsl


def test_awkward_names(tmp_path, build_package):
    words = ["class", "self", "str", "out", "show", "render", "Shader", "dataclass", "lambda"]
    words += ["property", "ceil_div", "Any", "lib", "field", "text"]
    files = {}
    for index, word in enumerate(w for w in words if w != "self"):
        library = record(f"R({word}: size)", f"{{% set {word}Too = ceilDiv({word}, 2) %}}")
        library += record(f"{word}_(a: R)")
        library += macro(f"m({word}: R)", f"{{{{ {word}.{word}Too / 2 }}}}")
        library += macro(f"{word}(a)", "{{ a }} {{ ceilDiv(a, 2) }}")
        text = f"// {{{{ m({word}_(R(ranks.x)).a) }}}} {{{{ {word}(ranks.x) }}}}"
        files |= shaders(**{word: library})
        files |= own_op(
            f"Op{index}", importing(f"R, m, {word}, {word}_", text, f"{word}.wgsl.jinja")
        )
    built = Project(tmp_path, files, build_package)
    for name in built.ops.OPS:
        assert built.agreed(name.partition(".")[2], {"x": (1, 2, 3)}) == "only"
    assert_well_typed(built.ops)


def test_two_libraries_may_give_one_python_name(tmp_path, build_package):
    files = shaders(
        a__lib=record("Tile(n: size)") + macro("sumUp(t: Tile)", "a{{ t.n }}"),
        b__lib=record("tile(n: size)") + macro("sum_up(t: tile)", "b{{ t.n }}"),
    )
    text = "// {{ sumUp(Tile(ranks.x)) }} {{ sum_up(tile(2)) }}"
    text = importing("tile, sum_up", text, "b/lib.wgsl.jinja")
    files |= own_op("Tiny", importing("Tile, sumUp", text, "a/lib.wgsl.jinja"))
    built = Project(tmp_path, files, build_package)
    assert built.plan("Tiny", (1,)).passes[0].wgsl == "// a1 b2"


@pytest.mark.parametrize("text", ['"""\nescaped()\n"""', "\\", "a\x0cescaped()\x00\u2028{x}"])
def test_comments_stay_text(tmp_path, text):
    about = f"{{# {text} #}}\n"
    library = f"{about}\n{about}" + record("R(a)", f"\n{about}{{% set b = a %}}\n")
    library += about + macro("m()")
    files = compiled(tmp_path, shaders(lib=library, main=importing("m", "{{ m() }}")) | op())
    code = files["tiny/shaders/lib.py"]
    assert "escaped" not in {getattr(node, "id", "") for node in ast.walk(ast.parse(code))}
    assert code.replace("\n", "").isprintable()


def test_a_keyword_inside_text_is_spaced_as_elsewhere(tmp_path):
    files = compiled(tmp_path, calling(SIZED, "a {{ m(n=1) }} b"))
    assert 'f"a {m(n=1)} b"' in files["tiny/test/tiny_shaders.py"]


def calling(library, text="", names="m"):
    return shaders(lib=library, main=importing(names, text)) | op()


def passing(declared, value):
    """An op that gives a value to a part."""
    part = {"parameters": {"r": declared}, "passes": [step()]}
    keys = {"import": {"lib.wgsl.jinja": ["R"]}, "derive": {"r": value}, "parts": {"p": part}}
    return shaders(lib=R) | op(**keys, variants=[variant(passes=[{"part": "p"}])])


LIB, MAIN = "shaders/lib.wgsl.jinja: line", "shaders/main.wgsl.jinja: line"
SIZED = macro("m(n: size)")
R = record("R(n: size)")
MISTAKES = {
    "no such file": (shaders(main=importing("m", "")) | op(), f"{MAIN} 1", "there is no"),
    "leaves the folder": (
        shaders(main=importing("m", "", "../lib.wgsl.jinja")) | op(),
        f"{MAIN} 1",
        "leaves its folder",
    ),
    "no such name": (calling(SIZED, names="n"), f"{MAIN} 1", "has no 'n'"),
    "no such name, and its use": (calling(SIZED, "{{ n() }}", "n"), f"{MAIN} 1", "has no 'n'"),
    "an argument that no pass gives": (
        calling(SIZED, "{{ m(cuont) }}"),
        f"{MAIN} 2",
        "no pass gives the template cuont",
    ),
    "a misspelt record": (passing("Q", "R(n=1)"), "test.Tiny/manifest.json: parts.p", "'Q'"),
    "a record made wrongly": (passing("R", "R()"), "test.Tiny/manifest.json: derive.r", "needs n"),
    "no such name for a manifest": (
        shaders(lib=SIZED) | op(**{"import": {"lib.wgsl.jinja": ["n"]}}),
        "test.Tiny/manifest.json: import",
        "has no 'n'",
    ),
    "not imported": (calling(SIZED + macro("k()"), "{{ k() }}"), f"{MAIN} 2", "'k'"),
    "import in a block": (
        shaders(lib=SIZED, main="\n{% if true %}" + importing("m", "{% endif %}")) | op(),
        f"{MAIN} 2",
        "import",
    ),
    "renaming": (calling(SIZED, names="m as k"), f"{MAIN} 1", ""),
    "cycle": (
        calling(importing("k", SIZED, "other.wgsl.jinja"))
        | shaders(other=importing("m", macro("k()"))),
        "shaders/other.wgsl.jinja: line 1",
        "a cycle: lib.wgsl.jinja > other.wgsl.jinja > lib.wgsl.jinja",
    ),
    "one name from two": (
        calling(SIZED, importing("m", "", "other.wgsl.jinja")) | shaders(other=SIZED),
        f"{MAIN} 2",
        "two libraries",
    ),
    "imported and defined": (calling(SIZED, macro("m()") + "{{ m() }}"), f"{MAIN} 2", "m"),
    "two libraries of one name": (
        own_op("A", importing("m", ""), lib=SIZED)
        | own_op("B", importing("m", ""), lib=macro("m()")),
        "test.B/lib.wgsl.jinja",
        "test.A/lib.wgsl.jinja",
    ),
    "a library and a folder of one name": (
        calling(SIZED, importing("k", "", "lib/more.wgsl.jinja")) | shaders(lib__more=macro("k()")),
        "shaders/lib",
        "shaders/lib",
    ),
    "text in a library": (calling(SIZED + "\nfn f() {}"), f"{LIB} ", "holds only"),
    "set in a library": (calling(SIZED + "{% set a = 1 %}"), f"{LIB} 2", "holds only"),
    "bad syntax": (calling("\n{% macro m( %}"), f"{LIB} 2", ""),
    "defined twice": (calling(SIZED + SIZED), f"{LIB} 2", "already defined"),
    "a helper's name": (calling(SIZED + macro("dim()")), f"{LIB} 2", "already defined"),
    "parameter twice": (calling(macro("m(a, a)")), f"{LIB} 1", "a"),
    "a pass's name": (calling(macro("m()", "\n{{ shapes.x }}")), f"{LIB} 2", "only its parameters"),
    "the device": (calling(macro("m()", "{{ f16Ok('f16') }}")), f"{LIB} 1", "device"),
    "unknown type": (calling(macro("m(n: sise)")), f"{LIB} 1", "size"),
    "computed default": (calling(macro("m(a, b=a)")), f"{LIB} 1", "a"),
    "wrong default": (calling(macro("m(n: size = 'a')")), f"{LIB} 1", "must be size"),
    "too few": (calling(SIZED, "{{ m() }}"), f"{MAIN} 2", "m needs n"),
    "too many": (calling(SIZED, "{{ m(1, 2) }}"), f"{MAIN} 2", "m takes (n)"),
    "stray keyword": (calling(SIZED, "{{ m(k=1) }}"), f"{MAIN} 2", "no parameter 'k'"),
    "wrong kind": (calling(SIZED, "{{ m('a') }}"), f"{MAIN} 2", "must be size, got string"),
    "wrong sign": (calling(SIZED, "{{ m(-1) }}"), f"{MAIN} 2", "must be size, got -1"),
    "undefined": (calling(SIZED, "{{ m(nothing) }}"), f"{MAIN} 2", "got undefined"),
    "no caller": (calling(macro("m()", "{{ caller() }}"), "{{ m() }}"), f"{MAIN} 2", "caller"),
    "another record": (
        calling(R + record("S(n: size)") + macro("m(r: R)"), "{{ m(S(1)) }}", "m, S"),
        f"{MAIN} 2",
        "must be R, got S",
    ),
    "no such member": (calling(R, "{{ R(1).k }}", "R"), f"{MAIN} 2", "R has no 'k'"),
    "a printed record": (calling(R, "{{ R(1) }}", "R"), f"{MAIN} 2", "R"),
    "a record as any": (
        calling(R + macro("m(r)", "{{ r.n }}"), "{{ m(R(1)) }}", "m, R"),
        f"{MAIN} 2",
        "R",
    ),
    "a later record": (calling(record("S(r: R)") + R, names="S"), f"{LIB} 1", "'R'"),
    "a later member": (
        calling(record("R(n)", "{% set a = b %}{% set b = n %}"), names="R"),
        f"{LIB} 1",
        "unknown name 'b'",
    ),
    "a constant member": (
        calling(record("R(n)", "\n{% set n = 1 %}"), names="R"),
        f"{LIB} ",
        "defined twice",
    ),
    "text in a record": (calling(record("R(n)", "a"), names="R"), f"{LIB} 1", "only sets"),
    "a record in a template": (shaders(main=R) | op(), f"{MAIN} 1", "library"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_error_with_its_place(tmp_path, mistake):
    files, place, words = MISTAKES[mistake]
    error = the_error(tmp_path, files)
    assert error.startswith(place) and words in error, error
