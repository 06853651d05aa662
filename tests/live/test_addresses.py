import pytest

from graphmod import GraphmodError
from graphmod.video.addresses import Address, is_live


@pytest.mark.parametrize(
    ("typed", "shown", "name"),
    [
        ("rtsp://admin:hunter2@cam:554/Streaming/Channels/101", "rtsp://cam:554/.../101", "cam-554-101"),
        (" RTSP://admin:h@u/n#t?er2@10.0.0.2/live\n", None, None),
        ("rtsp://admin:hun/ter2@cam/live", "rtsp://cam/live", "cam-live"),
        ("rtsp://admin:hun@ter2@[::1]:554/", "rtsp://[::1]:554", "1-554"),
        ("http://cam/video.cgi?user=admin&pwd=hunter2", "http://cam/video.cgi", "cam-video.cgi"),
        ("rtsp://cam/user=admin_password=hunter2_channel=1.sdp", "rtsp://cam/...", "cam"),
        ("rtsp://admin:hunter2@cam/hunter2", "rtsp://cam/...", "cam"),
        ("rtsps://cam/hunter2hunter2abc?enableSrtp", "rtsps://cam/...", "cam"),
        ("http://cam/video.cgi?pwd=hun@ter2", None, None),
        ("rtsp://admin:12/hunter2@cam/live", None, None),
        ("rtsp://admin:hunter2", None, None),
        ("/dev/video0", "/dev/video0", "video0"),
    ],
)
def test_no_password_is_shown_and_an_unclear_address_is_refused(typed, shown, name):
    assert is_live(typed)
    if shown:
        address = Address.of(typed)
        assert (address.shown, address.name) == (shown, name)
        assert "ter2" not in repr(address)
    else:
        with pytest.raises(GraphmodError, match=r"^\w+://\.\.\.: ") as caught:
            Address.of(typed)
        assert "er2" not in str(caught.value)


def test_a_password_may_be_typed_plain_or_escaped():
    assert Address.of("rtsp://me:a#b@c 5%@cam/x").url == Address.of("rtsp://me:a%23b%40c%205%25@cam/x").url
