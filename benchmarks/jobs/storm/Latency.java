import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.storm.Config;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** As latency_topology.py. LocalCluster's two workers share a process, so no tuple crosses a socket. */
public final class Latency {
    static class Paced extends BaseRichSpout {
        final List<String> results = new ArrayList<>();
        SpoutOutputCollector out;
        LongStream.Builder latencies;
        double rate, seconds;
        long began, sent, acked;
        int phase;

        public void open(Map<String, Object> settings, TopologyContext context, SpoutOutputCollector out) {
            this.out = out;
        }

        public void activate() {
            begin(Double.POSITIVE_INFINITY, "WARM_UP");
        }

        void begin(double rate, String length) {
            this.rate = rate;
            seconds = Double.parseDouble(System.getenv(length));
            latencies = LongStream.builder();
            sent = acked = 0;
            began = System.nanoTime();
        }

        public void nextTuple() {
            long now = System.nanoTime();
            double elapsed = (now - began) / 1e9;
            if (elapsed < seconds) {
                if (sent < elapsed * rate) {
                    out.emit(new Values(sent++), now);
                }
            } else if (acked == sent) {
                endPhase(sent / elapsed);
            }
        }

        public void ack(Object id) {
            latencies.add(System.nanoTime() - (Long) id);
            acked++;
        }

        void endPhase(double achieved) {
            long[] sorted = latencies.build().sorted().toArray();
            double p50 = sorted[sorted.length / 2] / 1e9, p99 = sorted[(int) (sent * 99 / 100)] / 1e9;
            results.add(0, "{\"rate\": %s, \"p50\": %s, \"p99\": %s}".formatted(achieved, p50, p99));
            switch (++phase) {
                case 1 -> begin(Double.POSITIVE_INFINITY, "SECONDS");
                case 2 -> begin(achieved / 2, "SECONDS");
                case 3 -> begin(1000, "SECONDS");
                default -> report();
            }
        }

        void report() {
            seconds = Double.POSITIVE_INFINITY;
            rate = 0;
            try {
                Files.writeString(Path.of(System.getenv("FOLDER"), "result"), results.subList(0, 3) + "\n");
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        public void declareOutputFields(OutputFieldsDeclarer fields) {
            fields.declare(new Fields("n"));
        }
    }

    static class Forward extends BaseBasicBolt {
        public void execute(Tuple tuple, BasicOutputCollector out) {
            out.emit(tuple.getValues());
        }

        public void declareOutputFields(OutputFieldsDeclarer fields) {
            fields.declare(new Fields("n"));
        }
    }

    static class Drop extends Forward {
        public void execute(Tuple tuple, BasicOutputCollector out) {}
    }

    public static void main(String[] arguments) throws Exception {
        var builder = new TopologyBuilder();
        builder.setSpout("paced", new Paced());
        builder.setBolt("forward", new Forward()).shuffleGrouping("paced");
        builder.setBolt("drop", new Drop()).shuffleGrouping("forward");
        // Tuned for latency: no batches, and threads that park briefly before they sleep for a millisecond.
        Local.run(builder, Map.of(
            Config.TOPOLOGY_WORKERS, 2,
            Config.TOPOLOGY_PRODUCER_BATCH_SIZE, 1,
            Config.TOPOLOGY_SPOUT_RECVQ_SKIPS, 0,
            Config.TOPOLOGY_SPOUT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 1000,
            Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 1000));
    }
}
