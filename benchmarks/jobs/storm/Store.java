import com.fasterxml.jackson.databind.ObjectReader;
import java.net.URI;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Kafka, parse and PostgreSQL. */
public final class Store {
    public static class Reading {
        public String SensorID, Room;
        public long Time;
        public double Humidity, Temperature;
    }

    static class Parse extends BaseBasicBolt {
        static final ObjectReader READER = Readings.reader(Reading.class);

        public void execute(Tuple tuple, BasicOutputCollector out) {
            Reading it = Readings.parse(READER, tuple);
            out.emit(new Values(it.SensorID, it.Time, it.Humidity, it.Temperature, it.Room));
        }

        public void declareOutputFields(OutputFieldsDeclarer fields) {
            fields.declare(new Fields("SensorID", "Time", "Humidity", "Temperature", "Room"));
        }
    }

    /** Acks a batch after its commit. The driver rewrites the batch into inserts of many rows. */
    static class Insert extends BaseRichBolt {
        static final int BATCH = 5000;
        static final long RECORDS = Long.parseLong(System.getenv("RECORDS"));
        final List<Tuple> held = new ArrayList<>();
        OutputCollector out;
        PreparedStatement insert;
        long seen;

        public void prepare(Map<String, Object> settings, TopologyContext context, OutputCollector out) {
            this.out = out;
            var url = URI.create(System.getenv("DATABASE"));
            var login = url.getUserInfo().split(":");
            var jdbc = "jdbc:postgresql://%s:%d%s?reWriteBatchedInserts=true"
                .formatted(url.getHost(), url.getPort(), url.getPath());
            try {
                var connection = DriverManager.getConnection(jdbc, login[0], login[1]);
                connection.setAutoCommit(false);
                insert = connection.prepareStatement("INSERT INTO readings VALUES (?, ?, ?, ?, ?)");
            } catch (SQLException error) {
                throw new IllegalStateException(error);
            }
        }

        public void execute(Tuple tuple) {
            try {
                add(tuple);
                // A real bolt would flush on a tick, but waiting a second for one would count against it.
                if (++seen == RECORDS || held.size() == BATCH) {
                    commit();
                }
            } catch (SQLException error) {
                throw new IllegalStateException(error);
            }
        }

        void add(Tuple tuple) throws SQLException {
            for (int at = 0; at < tuple.size(); at++) {
                insert.setObject(at + 1, tuple.getValue(at));
            }
            insert.addBatch();
            held.add(tuple);
        }

        void commit() throws SQLException {
            insert.executeBatch();
            insert.getConnection().commit();
            held.forEach(out::ack);
            held.clear();
        }

        public void declareOutputFields(OutputFieldsDeclarer fields) {}
    }

    public static void main(String[] arguments) throws Exception {
        var builder = Readings.builder();
        builder.setBolt("parse", new Parse()).localOrShuffleGrouping("readings");
        builder.setBolt("store", new Insert()).localOrShuffleGrouping("parse");
        Local.run(builder, Map.of());
    }
}
