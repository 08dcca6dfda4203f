"""What MqttSpout and MqttPublish share. `broker` and `topics` work without the driver."""
