import pathway as pw
from pathway_parts import COMMIT_MS, run
from tally import FOLDER, Tally, start_clock


@pw.udf(deterministic=True)
def split(sentence: str) -> list[str]:
    return sentence.split()


tally = Tally()
sentences = pw.io.plaintext.read(FOLDER / "sentences", mode="static", autocommit_duration_ms=COMMIT_MS)
words = sentences.select(word=split(pw.this.data)).flatten(pw.this.word)
counts = words.groupby(pw.this.word).reduce(pw.this.word, count=pw.reducers.count())
start_clock()
run(counts, lambda row: tally.set_counts([(row["word"], row["count"])]))
