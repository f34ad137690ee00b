"""The providers' APIs that the proxy serves. To add one, write a `Dialect` and list it here."""

from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.dialects.chat import Chat
from clawvm.proxy.dialects.messages import Messages
from clawvm.proxy.dialects.responses import Responses

CHAT, MESSAGES, RESPONSES = Chat(), Messages(), Responses()
DIALECTS: tuple[Dialect, ...] = (CHAT, MESSAGES, RESPONSES)
