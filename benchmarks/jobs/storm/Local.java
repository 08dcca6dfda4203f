import java.io.File;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.shade.org.apache.zookeeper.server.NIOServerCnxnFactory;
import org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServer;
import org.apache.storm.topology.TopologyBuilder;

/** Runs a topology in Storm's LocalCluster until the process is killed. */
final class Local {
    static void run(TopologyBuilder builder, Map<String, Object> settings) throws Exception {
        // LocalCluster's own ZooKeeper would listen on every address.
        var data = new File(System.getenv("FOLDER"), "zookeeper");
        var zookeeper = new NIOServerCnxnFactory();
        zookeeper.configure(new InetSocketAddress("127.0.0.1", 0), 0);
        zookeeper.startup(new ZooKeeperServer(data, data, 2000));

        new LocalCluster.Builder()
            .withSupervisors(1)
            .withDaemonConf(Config.STORM_ZOOKEEPER_SERVERS, List.of("127.0.0.1"))
            .withDaemonConf(Config.STORM_ZOOKEEPER_PORT, zookeeper.getLocalPort())
            .build()
            .submitTopology("benchmark", settings, builder.createTopology());
        Thread.currentThread().join();
    }
}
