"""TensorBoard reads the event files, and Graphviz the drawings."""

import json
import xml.etree.ElementTree

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import jitgraph as tf
from tests.graph.programs.common import started

AWKWARD = ['<b>x</b>', 'a"b\\', "\\N &amp; {c|d}", "^e:1", "x\"]; evil [label=\"y", "☃"]  # fmt: skip


def test_tensorboard_reads_the_graph_and_the_summaries(tmp_path):
    x, v = tf.placeholder(tf.float32, [None, 2], "x"), tf.Variable(0.0, name="v")
    with tf.name_scope("layer"), tf.control_dependencies([tf.assign_add(v, 1.0)]):
        tf.summary.scalar("total", tf.reduce_sum(tf.split(x, 2, 1)[1], name="sum"))
    tf.summary.histogram("spread", x)
    tf.while_loop(lambda y: y < 3, lambda y: y + v, [0.0])
    for name in AWKWARD:
        tf.identity(tf.constant(1, name=name))
    with started(tf) as session:
        merged, writer = tf.summary.merge_all(), tf.summary.FileWriter(tmp_path, session.graph)
        writer.add_summary(session.run(merged, {x: [[1, 2], [3, 4]]}), 5)

    events = EventAccumulator(str(tmp_path)).Reload()
    writer.close()
    nodes = {node.name: node for node in events.Graph().node}
    assert len(nodes) == len(session.graph.get_operations())
    assert all(source.lstrip("^").split(":")[0] in nodes for node in nodes.values() for source in node.input)
    assert (nodes["layer/sum"].op, nodes["layer/sum"].input) == ("Sum", ["layer/split:1", "^layer/AssignAdd"])
    assert [length.size for length in nodes["x"].attr["_output_shapes"].list.shape[0].dim] == [-1, 2]
    assert [(event.step, event.value) for event in events.Scalars("layer/total")] == [(5, 6)]
    assert events.Histograms("spread")[0].histogram_value.sum == 10


@pytest.mark.parametrize("values", [[], [5.0], [1e30, 1e30], [1.0, 1 + 2**-52], [-3.0, 0.0, 0.0, 7.0]])
def test_a_histogram_counts_every_value(tmp_path, values):
    with tf.summary.FileWriter(tmp_path, flush_secs=1) as writer:
        writer.add_summary(tf.Session().run(tf.summary.histogram("values", np.array(values))), np.int64(3))
    (event,) = EventAccumulator(str(tmp_path)).Reload().Histograms("values")
    histogram = event.histogram_value
    assert (event.step, sum(histogram.bucket), len(histogram.bucket)) == (3, len(values), len(histogram.bucket_limit))
    assert histogram.bucket_limit[-1:] == values[-1:]


def test_a_writer_explains_what_it_takes(tmp_path):
    summary, session = tf.summary.scalar("loss", 1.0), tf.Session()
    with tf.summary.FileWriter(tmp_path) as writer:
        with pytest.raises(TypeError, match=r"what Session\.run gives"):
            writer.add_summary(summary)
        with pytest.raises(TypeError, match="has no value until the graph runs"):
            writer.add_summary(session.run(summary), tf.constant(1))
        with pytest.raises(TypeError, match=r"session\.graph"):
            writer.add_graph(session)
        writer.close()
        writer.flush()
    with pytest.raises(RuntimeError, match="closed"):
        writer.add_summary(session.run(summary))


def laid_out(picture):
    """Each vertex's first line, with its style and the label of its box, as Graphviz understood them."""
    objects = json.loads(picture.pipe(format="json"))["objects"]
    boxes = {index: box["label"] for box in objects for index in box.get("nodes", ())}
    vertices = [item for item in objects if "nodes" not in item]
    return {v["label"].split("\\n")[0]: (v["style"], boxes.get(v["_gvid"])) for v in vertices}


def test_a_run_marks_kernels_and_what_is_pruned():
    x, v = tf.placeholder(tf.float32, [None], "x"), tf.Variable(0.0, name="v")
    y, _ = tf.abs(tf.negative(x)), tf.exp(x)
    with started(tf) as session:
        explanation = session.explain([y, tf.assign(v, 1.0)], {x: np.ones(100)})
        assert session.run(v) == 0
    vertices = laid_out(explanation.draw())
    assert vertices["Neg"] == vertices["Abs"] == ("rounded,filled", "kernel 0")
    assert vertices["Exp"] == ("rounded,dashed", None)
    assert all(part in str(explanation) for part in ["'Exp'", "commits: 'v'", "absolute", "def kernel"])
    assert "<svg" in explanation._repr_svg_()


def test_a_function_marks_kernels_and_what_is_pruned():
    function = tf.function(lambda x: [np.exp(x), abs(-x)][1], strict=True)
    vertices = laid_out(function.explain(np.ones(100, "f")).draw())
    assert vertices["negative"] == vertices["absolute"] == ("rounded,filled", "kernel 0")
    assert vertices["exp"] == ("rounded,dashed", None)


def test_names_stay_text_in_a_drawing():
    for name in [*AWKWARD, "line\nbreak\x00"]:
        tf.no_op(name)
    svg = xml.etree.ElementTree.fromstring(tf.get_default_graph()._repr_svg_())
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert sorted(texts) == sorted([*AWKWARD, "line\\nbreak\\x00", *["NoOp"] * 7])
