import polars as pl
from markdown_it import MarkdownIt

from featsift.findings import Answer, Finding


def test_findings_show_their_kind_and_answers_as_text(run):
    from featsift.tasks.summary import summary

    answer = Answer(when="If you will predict for new shops", changes={"columns.group": "`<b>`_shop_"})
    findings = [
        Finding(code="tidied", kind="handled", message="<i>Done</i>."),
        Finding(code="grouped_rows", kind="question", message="Rows come in groups.", answers=[answer]),
    ]
    manifest = run(pl.DataFrame({"a": [0.5, 1.5, 1.0]})).model_copy(update={"warnings": findings})
    page = MarkdownIt().render(summary(manifest, "Held back"))
    question = "<strong>Question</strong> <code>grouped_rows</code> Rows come in groups."
    flags = "<li>If you will predict for new shops: <code>--group '`&lt;b&gt;`_shop_'</code></li>"
    handled = "<strong>Handled</strong> <code>tidied</code> &lt;i&gt;Done&lt;/i&gt;."
    assert page.index(question) < page.index(flags) < page.index(handled)
