"""The providers' APIs that the proxy serves. To add one, write a `Dialect` and list it here."""

from clawvm.proxy.dialects.base import Dialect
from clawvm.proxy.dialects.chat import Chat
from clawvm.proxy.dialects.messages import Messages

CHAT, MESSAGES = Chat(), Messages()
DIALECTS: tuple[Dialect, ...] = (CHAT, MESSAGES)
