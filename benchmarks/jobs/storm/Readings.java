import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.storm.kafka.spout.FirstPollOffsetStrategy;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.FailedException;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** The Kafka spout, at least once, and the parser. */
final class Readings {
    static TopologyBuilder builder() {
        var config = new KafkaSpoutConfig.Builder<byte[], byte[]>(System.getenv("KAFKA"), System.getenv("TOPIC"))
            .setProp("group.id", System.getenv("GROUP"))
            .setProp("key.deserializer", ByteArrayDeserializer.class)
            .setProp("value.deserializer", ByteArrayDeserializer.class)
            .setProp("max.poll.records", 2000)
            // Or each partition that is read to its end would stall the others for half a second at a time.
            .setProp("fetch.max.wait.ms", 10)
            .setProp("enable.metrics.push", false)
            .setFirstPollOffsetStrategy(FirstPollOffsetStrategy.UNCOMMITTED_EARLIEST)
            .setPollTimeoutMs(10)
            // It keeps each acked offset in a tree until the commit, which by default is every 30 s.
            .setOffsetCommitPeriodMs(200)
            .setRecordTranslator(record -> new Values((Object) record.value()), new Fields("value"));
        var builder = new TopologyBuilder();
        builder.setSpout("readings", new KafkaSpout<>(config.build()));
        return builder;
    }

    static ObjectReader reader(Class<?> type) {
        return new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(type);
    }

    static <T> T parse(ObjectReader reader, Tuple tuple) {
        try {
            return reader.readValue(tuple.getBinary(0));
        } catch (IOException error) {
            throw new FailedException(error);
        }
    }
}
