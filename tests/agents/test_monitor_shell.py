from confluent_kafka.admin import NewPartitions

from leafwatch.agents.app import running
from leafwatch.agents.kafka.cluster import connect
from leafwatch.agents.observer import Observer
from tests.live import wait_for


class Partitions(Observer):
    known = 0

    def ticked(self, agent, logic, seconds):
        self.known = len(logic.state.windows.partitions)


def test_the_monitor_learns_of_a_new_partition_that_no_classifier_has_reported(live):
    partitions, admin, topic = Partitions(), connect(live.settings), live.names["records"]
    with running(live.settings, ["monitor"], partitions):
        wait_for(lambda: partitions.known == 1)
        admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
        wait_for(lambda: partitions.known == 3)
