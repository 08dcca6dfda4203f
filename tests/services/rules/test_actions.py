"""What actions make of results, and what they refuse to be created with."""

import json
from datetime import UTC, datetime

import pytest

from bolts.rules.actions.kinds import ActionSpec
from topology import BadRecord
from topology.api.errors import BadSetting

ROW = {"dev": "a1", "t": 62.0, "pos": {"x": 1.5, "y": 2}, "xs": [1, 2]}
HOSTILE = 'x", "admin": true, "y": "\\ {{.t}} ${HOME}\n<b>'


def action(kind="log", **properties):
    return ActionSpec("rule", kind, "", properties).read()


def rest(path="", **properties):
    return action("rest", **{"url": f"http://127.0.0.1:1{path}", "method": "post"} | properties)


def filled(template, dot=ROW):
    return action(dataTemplate=template).message(dot).body.decode()


@pytest.mark.parametrize(
    ("template", "dot", "expected"),
    [
        ("{{.dev}} is at {{ .t }}", ROW, "a1 is at 62"),
        ('{"content":{{json .pos}}}', ROW, '{"content":{"x":1.5,"y":2}}'),
        ("{{toJson .}}", [{"a": 1}], '[{"a":1}]'),
        ('{"x":{{.pos.x}},"d":"{{.dev}}","m":{{.missing}}}', ROW, '{"x":1.5,"d":"a1","m":null}'),
        ('{"c":{{index . 0 "a"}},"j":{{json (index . 1)}}}', [{"a": 1}, {"a": 2}], '{"c":1,"j":{"a":2}}'),
        ("{{(index . 0).dev}}", [ROW], "a1"),
        ("{{range .}}<{{.a}}>{{else}}none{{end}}", [{"a": 1}, {"a": 2}], "<1><2>"),
        ("{{range .xs}}<{{.}}>{{else}}none{{end}}", {"xs": []}, "none"),
        ("[{{range $i, $x := .xs}}{{if $i}},{{end}}{{add $x $.t}}{{end}}]", ROW, "[63,64]"),
        ('{"s":"{{if lt .t 30.0}}low"{{else if ge .t 60}}high {{.dev}}"{{end}}}', ROW, '{"s":"high a1"}'),
        ("{{$n := len .xs}}{{with .pos}}{{.y}}/{{$n}}{{end}}", ROW, "2/2"),
        (
            'a  {{- /* it\'s "odd */ -}}  b {{.dev | upper | printf "%s-%5.1f%%-%v" "k" .t}}',
            ROW,
            "ab k- 62.0%-A1",
        ),
        ('{"a":1{{printf ",\\"d\\":\\"%s\\"" .dev}}}', {"dev": '"'}, '{"a":1,"d":"\\""}'),
        ("[{{.dev}}] is hot [!]", ROW, "[a1] is hot [!]"),
        (
            "{{base64 .dev}} {{.b}} {{.at}}",
            ROW | {"b": b"\xff", "at": datetime(2026, 1, 2, tzinfo=UTC)},
            "YTE= /w== 2026-01-02T00:00:00Z",
        ),
        ("{{.dev}}", [ROW, ROW], "a1"),
    ],
)
def test_templates(template, dot, expected):
    assert filled(template, dot) == expected


def test_a_messages_text_stays_text():
    row = {"v": HOSTILE}
    assert json.loads(filled('{"quoted": "<{{.v}}>", "bare": {{.v}}, "json": {{json .v}}}', row)) == {
        "quoted": f"<{HOSTILE}>",
        "bare": HOSTILE,
        "json": HOSTILE,
    }
    for template in (r'{{printf "{\"v\":\"%s\"}" .v}}', '{{if .v}}{"v":"{{.v}}"}{{else}}none{{end}}'):
        assert json.loads(filled(template, row)) == row
    assert (
        rest(bodyType="xml", dataTemplate="<a>{{.v}}</a>").message({"v": "<&>"}).body
        == b"<a>&lt;&amp;&gt;</a>"
    )
    assert rest(bodyType="form").message({"v": "a&b=c", "n": 1.0}).body == b"v=a%26b%3Dc&n=1"
    request = rest("/d/{{.v}}?q={{.v}}", headers={"X-Dev": "is {{.v}}"}).message({"v": "../?a=${HOME}"})
    assert request.address == "http://127.0.0.1:1/d/{0}?q={0}".format("..%2F%3Fa%3D%24%7BHOME%7D")
    assert request.headers == {"x-dev": "is ../?a=${HOME}"}
    assert rest("/d?q={{.a}}&r={{.b}}").message({"a": "", "b": ".."}).address.endswith("/d?q=&r=..")


def test_an_empty_row_is_not_stored():
    table = action("sql", url="postgresql://127.0.0.1:1/db", table="t")
    assert (table.message({}).rows, table.message({"n": None}).rows) == ([], [{"n": None}])


@pytest.mark.parametrize(
    ("made", "value", "words"),
    [
        (lambda: rest("/d/{{.v}}"), "..", "another path"),
        (lambda: rest("/d/{{.v}}"), None, "does not have"),
        (lambda: rest(headers={"X": "{{.v}}"}), "a\r\nAdmin: yes", "line break"),
        (lambda: rest(method="{{.v}}"), "POST /x", "not an HTTP method"),
        (lambda: action("mqtt", server="127.0.0.1:1", topic="out/{{.v}}"), "#", "wildcard"),
        (lambda: action("kafka", brokers="127.0.0.1:1", topic="out-{{.v}}"), "a b", "not a topic's name"),
        (lambda: action(dataTemplate="{{gt .v 1}}"), "text", "does not fit"),
        (lambda: action(dataField="other"), 1, "lacks the dataField"),
        (action, float("nan"), "it has nan"),
    ],
)
def test_a_result_that_does_not_fit_is_a_bad_record(made, value, words):
    with pytest.raises(BadRecord, match=words):
        made().message({"v": value})


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({"fields": ["t", "absent"]}, [{"t": 62}]),
        ({"excludeFields": ["pos", "xs"]}, [{"dev": "a1", "t": 62}]),
        ({"dataField": "pos", "fields": ["y"]}, [{"y": 2}]),
        ({"dataTemplate": '{"in": {{json .}}}', "dataField": "in", "fields": ["dev"]}, [{"dev": "a1"}]),
    ],
)
def test_fields_are_chosen_after_the_template(properties, expected):
    assert json.loads(action(**properties).message([ROW]).body) == expected


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (lambda: action(dataTemplate="{{toJsn .}}"), "Did you mean 'toJson'"),
        (lambda: action(dataTemplate="{{dev}}"), r"written \{\{\.dev\}\}"),
        (lambda: action(dataTemplate="{{.a"), "not closed"),
        (lambda: action(dataTemplate="{{.a-b}}"), "index"),
        (lambda: action(dataTemplate="{{if .a}}x"), r"at \{\{if \.a\}\}: it needs an \{\{end"),
        (lambda: action(dataTemplate="{{end}}"), "no if, with or range"),
        (lambda: action(dataTemplate="{{$x}}"), "is not set"),
        (lambda: action(dataTemplate="{{gt .a}}"), "cannot take 1"),
        (lambda: action(dataTemplate="{{if .a}}" * 5000), "nested too deeply"),
        (lambda: action(dataTemplate='{{"' * 20_000), "not closed"),
        (lambda: action(format="protobuf"), "Known: 'json'"),
        (lambda: action(fields=["a"], excludeFields=["b"]), "not both"),
        (lambda: action(sendSingle="maybe"), "sendSingle"),
        (lambda: action("rest", url="http://{{.host}}/x"), "cannot choose the url's host"),
        (lambda: rest("/{dev}"), r"written \{\{\.dev\}\}"),
        (lambda: action("rest", url="127.0.0.1:1/x"), "The action rest: the URL is not like"),
        (lambda: rest(method="pots"), "Did you mean 'post'"),
        (lambda: rest(oAuth={"access": {}}), "'oAuth' is not supported"),
        (lambda: action("mqtt", topic="a"), "missing required field `server`"),
        (lambda: action("mqtt", server="127.0.0.1:1", topic="a/#"), "wildcard"),
        (lambda: action("sql", url="mysql://127.0.0.1:1/db", table="t"), "no database of the kind 'mysql'"),
    ],
)
def test_mistakes_are_refused_at_once(made, words):
    with pytest.raises(BadSetting, match=words):
        made()


def test_results_arrive_whole_singly_or_gathered(site):
    stream = site.stream()
    sums = site.rule(
        f"SELECT dev, sum(n) AS n FROM {stream} GROUP BY dev, CountWindow(2) ORDER BY dev",
        site.rest("/whole", sendSingle=False),
        site.rest("/dev/{{.dev}}", headers={"X-Dev": "{{.dev}}"}, dataTemplate='{"sum": {{.n}}}'),
        site.rest("/gathered", sendSingle=False, batchSize=3, fields=["n"]),
    )
    site.rule(f"SELECT absent FROM {stream}", site.rest("/empty"), site.rest("/omitted", omitIfEmpty=True))
    site.rule(f"SELECT last FROM {stream}", site.rest("/last", omitIfEmpty=True))
    site.send(stream, *({"dev": dev, "n": n} for n, dev in enumerate("abab")), {"last": 1})
    for path, count in [("/whole", 4), ("/dev/b", 2), ("/gathered", 3), ("/empty", 5), ("/last", 1)]:
        site.await_posted(path, count)

    def requests(path):
        return [it for it in site.web.accepted if it.path == path]

    assert [it.body for it in requests("/whole")] == [
        b'[{"dev":"a","n":0},{"dev":"b","n":1}]',
        b'[{"dev":"a","n":2},{"dev":"b","n":3}]',
    ]
    assert [(it.headers["x-dev"], it.body) for it in requests("/dev/b")] == [
        ("b", b'{"sum": 1}'),
        ("b", b'{"sum": 3}'),
    ]
    assert [it.body for it in requests("/gathered")] == [b'[{"n":0},{"n":1},{"n":2}]']
    assert (site.posted("/empty"), site.posted("/omitted"), site.posted("/last")) == (
        [{}] * 5,
        [],
        [{"last": 1}],
    )

    # A part batch is sent when its rule stops.
    site.await_status(sums, lambda it: it["sink_rest_2_0_buffer_length"] == 1)
    site.ok("POST", f"/rules/{sums}/stop")
    assert site.await_posted("/gathered", 4)[-1] == {"n": 3}


@pytest.mark.parametrize("depth", [500, 2000, 200_000])
@pytest.mark.parametrize("shape", [{"fields": ["a"]}, {"dataField": "a"}])
def test_json_from_a_template_that_is_nested_too_deeply_is_a_bad_record(shape, depth):
    with pytest.raises(BadRecord, match="more than 200 levels"):
        action(dataTemplate="{{.text}}", **shape).message({"text": "[" * depth + "]" * depth})


def test_a_pipeline_that_is_too_long_to_run_is_a_bad_record():
    with pytest.raises(BadRecord, match="nested too deeply"):
        filled("{{.t" + " | not" * 2000 + "}}")
