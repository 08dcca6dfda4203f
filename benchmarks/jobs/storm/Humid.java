import com.fasterxml.jackson.databind.ObjectReader;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.DoubleAdder;
import java.util.concurrent.atomic.LongAdder;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Kafka, parse, filter and count, in the same four steps as ours. */
public final class Humid {
    static final LongAdder COUNT = new LongAdder();
    static final DoubleAdder TOTAL = new DoubleAdder();

    public static class Reading {
        public String SensorID;
        public double Humidity;
    }

    static class Parse extends BaseBasicBolt {
        static final ObjectReader READER = Readings.reader(Reading.class);

        public void execute(Tuple tuple, BasicOutputCollector out) {
            Reading reading = Readings.parse(READER, tuple);
            out.emit(new Values(reading.SensorID, reading.Humidity));
        }

        public void declareOutputFields(OutputFieldsDeclarer fields) {
            fields.declare(new Fields("SensorID", "Humidity"));
        }
    }

    static class Filter extends Parse {
        public void execute(Tuple tuple, BasicOutputCollector out) {
            if (tuple.getDouble(1) > 60) {
                out.emit(tuple.getValues());
            }
        }
    }

    static class Count extends BaseBasicBolt {
        public void execute(Tuple tuple, BasicOutputCollector out) {
            TOTAL.add(tuple.getDouble(1));
            COUNT.increment();
        }

        public void declareOutputFields(OutputFieldsDeclarer fields) {}
    }

    public static void main(String[] arguments) throws Exception {
        var tally = new PrintStream(new FileOutputStream(System.getenv("TALLIES") + "/storm")); // See tally.py.
        Runnable publish = () -> tally.print(COUNT.sum() + "," + TOTAL.sum() + "\n");
        Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(publish, 0, 20, TimeUnit.MILLISECONDS);

        var builder = Readings.builder();
        builder.setBolt("parse", new Parse()).localOrShuffleGrouping("readings");
        builder.setBolt("humid", new Filter()).localOrShuffleGrouping("parse");
        builder.setBolt("count", new Count()).localOrShuffleGrouping("humid");
        Local.run(builder, Map.of());
    }
}
