import base64
import io
import random
import struct
import subprocess
import sys
import wave
import zlib

import pytest
from PIL import Image
from pypdf import PdfWriter

from clawvm.formats import get_format
from clawvm.integrations._entries import media_block


def picture(width, height, kind="PNG"):
    Image.new("L", (width, height)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def pdf(pages, attachment=b"", password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(612, 792)
    writer.add_attachment("scan", attachment)
    if password:
        writer.encrypt(password, algorithm="RC4-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def wav(seconds, rate):
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((1, 2, rate, 0, "NONE", ""))
        clip.writeframes(bytes(2 * rate * seconds))
    return file.getvalue()


def b64(data):
    return base64.b64encode(data).decode()


def tokens(format, block):
    (item,) = get_format(format).view({"role": "user", "content": [block]}).media
    return item.tokens


def as_image(format, data, **detail):
    url = f"data:image/png;base64,{data}"
    blocks = {
        "anthropic": {"type": "image", "source": {"type": "base64", "data": data}},
        "openai": {"type": "image_url", "image_url": {"url": url, **detail}},
        "responses": {"type": "input_image", "image_url": url, **detail},
    }
    return tokens(format, blocks[format])


def as_file(format, data, kind="application/pdf"):
    url = f"data:{kind};base64,{data}"
    blocks = {
        "anthropic": {"type": "document", "source": {"type": "base64", "data": data}},
        "openai": {"type": "file", "file": {"file_data": url}},
        "responses": {"type": "input_file", "file_data": url},
    }
    return tokens(format, blocks[format])


def as_audio(format, data, kind="audio/wav", **fields):
    blocks = {
        "openai": {"type": "input_audio", "input_audio": {"data": data}},
        "responses": {"type": "input_audio", "audio_url": f"data:{kind};base64,{data}", **fields},
    }
    return tokens(format, blocks[format])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_counts_by_its_pixels(kind):
    data = b64(picture(896, 448, kind))
    assert as_image("anthropic", data) == as_image("openai", data) == 32 * 16
    assert as_image("responses", data) == 28 * 14


def test_a_large_image_counts_as_the_provider_scales_it():
    assert as_image("anthropic", b64(picture(2560, 1440))) == 4_784
    data = b64(picture(4000, 4000))
    counts = [as_image("responses", data, detail=each) for each in ("low", "high", "auto")]
    assert counts == [256, 2_500, 10_000]
    assert as_image("anthropic", b64(picture(28, 25_760))) == 92


def test_base64_may_be_wrapped_or_url_safe():
    data = picture(896, 448, "JPEG")
    for encode in (base64.encodebytes, base64.urlsafe_b64encode):
        assert as_image("anthropic", encode(data).decode()) == 32 * 16


@pytest.mark.parametrize(
    ("format", "page"), [("anthropic", 4_000), ("openai", 2_000), ("responses", 2_000)]
)
def test_a_pdf_counts_by_its_pages_whatever_its_bytes(format, page):
    assert as_file(format, b64(pdf(50))) == 50 * page
    assert as_file(format, b64(pdf(1, b"/Type /Page " * 100_000))) == page
    assert as_file(format, b64(pdf(7)[:-60])) == 7 * page
    assert as_file(format, b64(pdf(7, password="secret"))) == 7 * page


@pytest.mark.parametrize(
    ("kind", "data", "expected"),
    [
        ("image/png", picture(896, 448), 512),
        ("application/pdf", pdf(3), 6_000),
        ("audio/wav", wav(2, 8_000), 64),
    ],
    ids=["image", "pdf", "audio"],
)
def test_an_adapters_inline_media_is_measured(kind, data, expected):
    for source in (b64(data), f"data:{kind};base64,{b64(data)}"):
        assert tokens("openai", media_block(kind.split("/")[0], source, inline=True)) == expected


def test_a_text_file_counts_by_its_length():
    assert as_file("responses", b64(b"a,b\n" * 30_000), "text/csv") == 40_001


@pytest.mark.parametrize("format", ["openai", "responses"])
def test_audio_counts_by_its_length_whatever_its_bytes(format):
    assert as_audio(format, b64(wav(10, 8_000))) == as_audio(format, b64(wav(10, 48_000))) == 320
    streamed = wav(10, 8_000)[:40] + b"\xff" * 4 + bytes(160_000)
    assert as_audio(format, b64(streamed)) in (320, 321)
    frames = (b"\xff\xfb\x90\x00" + bytes(413)) * 383  # Ten seconds of MP3.
    assert as_audio(format, b64(frames), "audio/mpeg") == pytest.approx(320, abs=2)


def test_bare_samples_count_by_their_rate():
    format = {"type": "audio/pcm", "sample_rate": 8_000}
    block = {"audio_url": f"data:audio/pcm;base64,{b64(bytes(48_000))}", "format": format}
    assert tokens("responses", {"type": "input_audio", **block}) == 3 * 32


@pytest.mark.parametrize(
    ("format", "block", "expected"),
    [
        ("openai", {"type": "image_url", "image_url": {"url": "https://a.invalid/a.png"}}, 1_600),
        ("responses", {"type": "input_image", "file_id": "file-1", "detail": "low"}, 256),
        ("responses", {"type": "input_file", "file_url": "https://a.invalid/a.pdf"}, 2_000),
        ("responses", {"type": "input_audio", "file_id": "file-1"}, 60 * 32),
        ("anthropic", {"type": "document", "source": {"type": "file", "file_id": "f"}}, 4_000),
        ("anthropic", {"type": "image", "source": 3}, 1_600),
        ("openai", {"type": "file", "file": {"file_data": "not base64: é"}}, 1_600),
    ],
)
def test_what_cannot_be_measured_has_the_stated_estimate(format, block, expected):
    assert tokens(format, block) == expected


def test_a_header_that_claims_too_much_is_not_believed():
    png = picture(1, 1)
    assert (
        as_image("anthropic", b64(png[:16] + struct.pack(">II", 2**31, 2**31) + png[24:])) <= 4784
    )
    assert as_file("openai", b64(pdf(2).replace(b"/Count 2", b"/Count 999999999"))) == 4_000


def test_a_pdf_that_unpacks_to_millions_of_objects_is_not_unpacked():
    table = zlib.compress(bytes(30_000_000))
    head = b"%PDF-1.5\n1 0 obj<</Type/XRef/W[1 1 1]/Size 10000000/Filter/FlateDecode"
    stream = b"/Length %d>>stream\n%b\nendstream endobj\n" % (len(table), table)
    assert as_file("openai", b64(head + stream + b"startxref\n9\n%%EOF")) == 1_600


def test_damaged_files_get_a_modest_count_in_silence(caplog):
    chance = random.Random(1)
    samples = [(as_image, picture(64, 64, kind)) for kind in ("PNG", "JPEG", "GIF", "WEBP")]
    for measure, whole in [*samples, (as_file, pdf(3)), (as_audio, wav(1, 8_000)[:2_000])]:
        for _ in range(30):
            data = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
            for _ in range(3):
                data[chance.randrange(min(len(data), 600))] = chance.randrange(256)
            assert 0 < measure("openai", b64(data)) <= 10_000
    assert not caplog.records


def test_the_readers_are_not_imported_until_they_are_needed():
    program = "import clawvm.formats,sys; print({'pypdf', 'tinytag', 'imagesize'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
