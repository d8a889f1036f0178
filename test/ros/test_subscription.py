"""A connection that stays silent is made afresh, and no frame is lost or doubled by that."""

from types import SimpleNamespace

import pytest

from cgs_perception.ros import subscription, topics


class Node(list):
    """Its items are the open subscriptions, each of which is its own callback."""

    def create_subscription(self, kind, name, callback, qos):
        self.append(callback)
        return callback

    destroy_subscription = list.remove


@pytest.fixture
def watched(monkeypatch):
    made = SimpleNamespace(now=0.0, node=Node(), heard=[])
    monkeypatch.setattr(subscription, "monotonic", lambda: made.now)
    healing = subscription.HealingSubscription(made.node, topics.IMAGE, made.heard.append)

    def wait(seconds, message_due=True):
        for _ in range(seconds):
            made.now += 1
            healing.watch(message_due=message_due)

    made.wait = wait
    return made


@pytest.mark.parametrize("first", [0, 1], ids=["the camera had paused", "the old connection was dead"])
def test_the_subscription_that_delivers_first_is_kept_and_the_frame_comes_once(watched, first):
    watched.wait(4)
    both = list(watched.node)
    both[first]("frame")
    both[1 - first]("frame")
    assert (watched.heard, watched.node) == (["frame"], [both[first]])


def test_nothing_is_renewed_without_a_publisher_and_spares_do_not_pile_up(watched):
    watched.wait(100, message_due=False)
    assert len(watched.node) == 1
    watched.wait(1000)
    assert len(watched.node) == 2
