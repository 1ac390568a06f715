import contextlib
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import messy

import featsift
from featsift import GateError, InputError
from featsift.methods.registry import METHODS
from featsift.schemas.manifest import parse_manifest
from featsift.schemas.spec import Columns, Spec
from featsift.spec.patterns import with_patterns_expanded
from featsift.spec.read import read_spec

HEAD = "input: data.csv\ntarget: y\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *overrides):
        (tmp_path / "job.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_spec(tmp_path / "job.yaml", overrides)

    return read


def test_defaults_and_paths_start_at_the_spec(read, tmp_path):
    spec = read(HEAD + "columns:\nsteps: [{method: variance}, {method: lasso}, {method: variance}]")
    assert (spec.name, spec.input.path, spec.output) == ("job", f"{tmp_path}/data.csv", f"{tmp_path}/runs/job")
    assert [step.id for step in spec.steps] == ["variance", "lasso", "variance_2"]


def test_yaml_is_read_as_people_mean_it(read):
    text = "\ufeffinput: a.csv\r\ntarget: no\r\ncolumns: {ids: 007, keep: [2024, on, 2025-01-31]}\r\n"
    spec = read(text + "steps: [{method: lasso, alpha: 1e-3, standardize: no}]")
    assert (spec.target, spec.columns.ids, spec.columns.keep) == ("no", ("007",), ("2024", "on", "2025-01-31"))
    assert (spec.steps[0].alpha, spec.steps[0].standardize) == (0.001, False)


def test_an_override_changes_one_key(read):
    text = HEAD + "steps: [{method: lasso, rule: best}, {method: lasso, id: late}]"
    spec = read(text, "steps.lasso.alpha=0.3", "input.separator=;", "columns.keep=[a, b]")
    assert [(step.alpha, step.rule) for step in spec.steps] == [(0.3, "best"), (None, "one_se")]
    assert (spec.input.separator, spec.input.path[-8:], spec.columns.keep) == (";", "data.csv", ("a", "b"))
    assert [step.id for step in read(text, "steps.lasso=null").steps] == ["late"]
    with pytest.raises(InputError, match=r'no step has the id "laso"\. Did you mean "lasso"'):
        read(text, "steps.laso.alpha=1")


def test_a_plus_adds_to_a_list(read):
    spec = read(HEAD + "columns: {ids: a}", "columns.ids+=[b, a]", "columns.ids+=c")
    assert spec.columns.ids == ("a", "b", "c")


def test_patterns_stand_for_the_columns_that_have_no_other_role(read):
    columns = {
        "ignore": ["*_id", "a*"],
        "keep": ["shop_id"],
        "families": {"bureau": ["b_?"]},
        "costs": {"bureau": 2, "c1": 5, "c[12]": 1},
    }
    spec = read(yaml.safe_dump({"input": "-", "target": "class_id", "columns": columns}))
    names = ["class_id", "shop_id", "user_id", "a*", "ab", "b_1", "b_2", "b_10", "c1", "c2"]
    found = with_patterns_expanded(spec, names).columns
    assert (found.ignore, found.families) == (("user_id", "a*"), {"bureau": ("b_1", "b_2")})
    assert found.costs == {"bureau": 2, "c1": 5, "c2": 1}
    assert with_patterns_expanded(read("{input: '-', target: 'c?'}"), names).target == ("c1", "c2")
    with pytest.raises(InputError, match='"c1" is in both'):
        with_patterns_expanded(read(HEAD + "columns: {ignore: ['c*'], keep: ['*1']}"), names)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "stpes: []", 'unknown key "stpes". Did you mean "steps"'),
        (
            HEAD + "steps: [{method: correlation, treshold: 0.5}]",
            r'steps\[1\] \(correlation\): .* Did you mean "threshold"',
        ),
        (HEAD + "evaluate: {metrc: r2}", 'evaluate: unknown key "metrc". Did you mean "metric"'),
        (HEAD + "steps: [{method: laso}]", 'unknown method "laso". Did you mean "lasso"'),
        (HEAD + "steps: [lasso]", "a step is a mapping that names its method"),
        (HEAD + "steps: [{method: pearson}]", "say where to cut: give k or fraction or threshold or fdr"),
        (HEAD + "steps: [{method: pearson, k: 0}]", r"\.k: should be 1 or more, but is 0"),
        (HEAD + "steps: [{method: pearson, k: true}]", "k cannot be true or false"),
        (HEAD + "steps: [{method: pca, components: 1.5}]", "components: should be 1 or less"),
        (HEAD + "steps: [{method: pca, id: ../up}]", r"\.id: should be at most 64 letters"),
        (HEAD + "task: regresion", 'should be "auto", .* but is "regresion". Did you mean "regression"'),
        (HEAD + "dask: localhost", "dask: should be a count of workers, or an address"),
        (HEAD + "seed: 1.5", "seed: should be a whole number, but is 1.5"),
        (HEAD + "evaluate: [r2]", "evaluate: should be true or false or a mapping of keys, but is a list"),
        pytest.param(HEAD + f"steps: {[{'method': 'variance'}] * 101}", "lists more than 100 items", id="steps"),
        (HEAD + "steps: [{method: pca, id: load}]", 'the id "load" is taken'),
        (HEAD + "columns: {keep: [a], ignore: [a]}", '"a" is in both columns.ignore and columns.keep'),
        (HEAD + "gates: {min_score: 0.5}", "Set `evaluate: true`"),
        (HEAD + "task: regression\nsteps: [{method: lda}]", "does not serve regression"),
        ("input: a.csv\nsteps: [{method: lasso}]", 'step "lasso" needs a target'),
        ("target: y", "input: this key is needed"),
        (HEAD + "target: z", 'line 3: the key "target" comes twice'),
        (HEAD + "steps:\n\t- a", "line 4: .* Indent with spaces"),
        (HEAD + "name: !!python/object/apply:os.getpid []", "line 3"),
        ("", "should be a mapping"),
        (b"name: caf\xe9", "not YAML in UTF-8"),
        pytest.param("a: " + "[" * 21 + "]" * 21, "nests more than 20 deep", id="deep"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "nests more than 20 deep", id="deeper"),
        pytest.param("a: " + "{b: " * 5000 + "}" * 5000, "nests more than 20 deep", id="deep mappings"),
        pytest.param(LAUGHS, "aliases included", id="aliases"),
        ("a: &a [*a]", "aliases included"),
        pytest.param("#" * 4_000_001, "is over 4,000,000 bytes", id="long"),
    ],
)
def test_a_bad_spec_says_where_the_problem_is_and_how_to_fix_it(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


FRAME = messy("classification", rows=40)
PARAMETERS = sorted({name for method in METHODS.values() for name in method.model_fields})
WORDS = st.sampled_from([*FRAME.columns, *Spec.model_fields, *Columns.model_fields, *PARAMETERS, "", "*", "\0"])
SCALARS = st.none() | st.booleans() | st.integers(-2, 6) | st.floats() | WORDS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3), max_leaves=5
)


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.dictionaries(st.sampled_from(list(Spec.model_fields)), VALUES, max_size=2),
    st.sampled_from(list(METHODS)),
    st.data(),
)
def test_no_generated_spec_gives_a_traceback(tmp_path, keys, name, data):
    params = data.draw(st.dictionaries(st.sampled_from(list(METHODS[name].model_fields)), VALUES, max_size=2))
    document = {"input": "data.csv", "target": "y", "steps": [{"method": name, **params}], **keys}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(document))
    try:
        assert isinstance(read_spec(tmp_path / "spec.yaml"), Spec)
    except InputError as error:
        assert str(error)


COLUMN = st.sampled_from(FRAME.columns)
QUICK = st.sampled_from(["variance", "correlation", "anova", "lasso", "ridge", "logistic", "pca", "lda"])


@pytest.mark.slow
def test_any_roles_and_steps_run_or_are_refused(tmp_path):
    heights = []

    @settings(max_examples=60)
    @given(
        COLUMN,
        st.dictionaries(st.sampled_from(list(Columns.model_fields)), COLUMN, max_size=2),
        st.lists(QUICK, max_size=3),
        st.integers(2, 40),
    )
    def check(target, roles, names, rows):
        steps = [{"method": name, **METHODS[name].example} for name in names]
        spec = {"input": FRAME[:rows], "output": tmp_path, "target": target, "columns": roles, "steps": steps}
        with contextlib.suppress(InputError, GateError):
            heights.append(featsift.run(spec).apply(FRAME).height)

    check()
    # Refusing every spec would leave the list empty.
    assert set(heights) == {40}


def key_paths(node, path=()):
    yield path
    children = node.items() if isinstance(node, dict) else enumerate(node[:2]) if isinstance(node, list) else ()
    for key, child in children:
        if key not in ("provenance", "params"):
            yield from key_paths(child, (*path, key))


def test_no_damaged_manifest_gives_a_traceback(run):
    text = run(FRAME, {"method": "anova", "k": 3}, {"method": "pca"}).model_dump_json()

    @settings(max_examples=300)
    @given(st.sampled_from(list(key_paths(json.loads(text)))[1:]), VALUES)
    def check(path, value):
        document = node = json.loads(text)
        for key in path[:-1]:
            node = node[key]
        node[path[-1]] = value
        with contextlib.suppress(InputError):
            manifest = parse_manifest(json.dumps(document).encode(), "damaged.json")
            assert manifest.apply(FRAME).columns == [
                *filter(FRAME.columns.__contains__, manifest.carried),
                *manifest.outputs,
            ]

    check()
