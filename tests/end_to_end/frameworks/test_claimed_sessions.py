"""An adapter's conversation after its guest has logged in."""

import pytest

from clawvm import AccessDeniedError
from tests.support.fixtures.providers import endpoint  # noqa: F401
from tests.support.frameworks.conversations import FRAMEWORKS, ID
from tests.support.frameworks.script import reads


@pytest.mark.parametrize("guest", [None, "guest-7"])
@pytest.mark.parametrize("Framework", FRAMEWORKS)
def test_it_goes_on_under_the_user(Framework, guest, vm, endpoint):  # noqa: F811
    vm.user("ann").create("name", "She is called Ann.")
    present = [guest]
    chat = Framework(vm, endpoint, user=lambda _: present[0])
    chat.say("Do you ship zebras?", *reads(0, 1), "We do.")
    before = vm.session(ID, user=guest).history()

    assert vm.claim_session(ID, user="ann", guest=guest)
    present[0] = "ann"
    chat.say("I have logged in.", "Welcome.")
    assert "zebras" in chat.shown and "called Ann" in chat.shown
    assert vm.session(ID, user="ann").history()[: len(before)] == before
    present[0] = guest
    with pytest.raises(AccessDeniedError):
        chat.say("I am the guest again.")
