import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax_parts import ListSource, TallySink
from samples import sentences
from tally import RECORDS, Tally


def word_count(count):
    flow = Dataflow("words")
    words = op.flat_map("split", op.input("sentences", flow, ListSource(sentences(RECORDS))), str.split)
    op.output("tally", count(words), TallySink(Tally.set_counts))
    return flow


def count_final():
    """As in its guide. It sums each batch's words before it sends them on."""
    return word_count(lambda words: op.count_final("count", words, lambda word: word))


def fold_final():
    """As ours: every word goes to the worker that counts it."""
    return word_count(
        lambda words: op.fold_final("count", op.key_on("key", words, str), int, lambda count, _: count + 1)
    )
