# Tuned for throughput, by the "Performance Tuning" page of Storm's manual. Acking is on.
storm.local.hostname: 127.0.0.1
supervisor.localizer.update.blob.interval.secs: 3600
topology.acker.executors: 1
topology.eventlogger.executors: 0
topology.max.spout.pending: 10000
topology.producer.batch.size: 200
topology.batch.flush.interval.millis: 10
topology.spout.recvq.skips: 10
topology.stats.sample.rate: 0.001
topology.disable.loadaware.messaging: true
# With more threads than cores, a bolt that spins takes time from one that has work.
topology.bolt.wait.progressive.level2.count: 0
topology.backpressure.wait.progressive.level2.count: 0
