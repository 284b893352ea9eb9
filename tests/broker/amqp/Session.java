import com.rabbitmq.client.*;
import java.io.IOException;
import java.util.*;
import java.util.concurrent.*;

/** A session with RabbitMQ's Java client. It prints what it sees, for test_java.py. */
public class Session {
    static final int PATIENCE_S = 20;
    static final BlockingQueue<String> events = new LinkedBlockingQueue<>();

    static void printEvent() throws InterruptedException {
        System.out.println(events.poll(PATIENCE_S, TimeUnit.SECONDS));
    }

    static Map<String, Object> headersOfEachType() {
        return Map.of("byte", (byte) -1, "short", (short) -2, "int", -3, "long", -4L,
                      "float", 0.5f, "double", 0.25, "boolean", true, "date", new Date(86400000),
                      "decimal", new java.math.BigDecimal("1.25"), "list", List.of(1, 2L));
    }

    static void publishAndConsume(Channel channel) throws Exception {
        String queue = channel.queueDeclare().getQueue();
        channel.queueBind(queue, "amq.topic", queue + ".#");
        channel.confirmSelect();
        var properties = MessageProperties.PERSISTENT_TEXT_PLAIN.builder()
                             .headers(headersOfEachType()).build();
        for (int i = 0; i < 500; i++)
            channel.basicPublish("amq.topic", queue + ".a", properties, ("" + i).getBytes());
        channel.waitForConfirmsOrDie(PATIENCE_S * 1000);

        GetResponse first = channel.basicGet(queue, false);
        System.out.println("headers kept " +
                           first.getProps().getHeaders().equals(headersOfEachType()));
        channel.basicNack(first.getEnvelope().getDeliveryTag(), false, true);

        channel.basicQos(10);
        var bodies = new ArrayList<String>();
        channel.basicConsume(queue, false, (tag, delivery) -> {
            channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
            bodies.add(new String(delivery.getBody()));
            if (bodies.size() == 500)
                events.add("consumed " + bodies.get(0) + " to " + bodies.get(499));
        }, tag -> events.add("cancelled"));
        printEvent();
        channel.queueDelete(queue);
        printEvent();

        channel.addReturnListener(
            (Return returned) -> events.add("returned " + returned.getReplyText()));
        channel.basicPublish("", queue, true, null, new byte[0]);
        printEvent();
    }

    static void transact(Channel channel) throws IOException {
        String queue = channel.queueDeclare().getQueue();
        channel.txSelect();
        channel.basicPublish("", queue, null, "undone".getBytes());
        channel.txRollback();
        channel.basicPublish("", queue, null, "committed".getBytes());
        channel.txCommit();
        System.out.println(new String(channel.basicGet(queue, true).getBody()));
        try {
            channel.queueDeclarePassive("missing");
        } catch (IOException error) {
            var close = (AMQP.Channel.Close) channel.getCloseReason().getReason();
            System.out.println("closed " + close.getReplyCode());
        }
    }

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(arguments[0]));
        try (Connection connection = factory.newConnection()) {
            publishAndConsume(connection.createChannel());
            transact(connection.createChannel());
        }
    }
}
