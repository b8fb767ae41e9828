from app.dialogs.cache import ClearCacheDialog
from ml_core.cache import new_entry


def test_the_cache_is_cleared_from_the_menu(user):
    kept = new_entry("anatomy", "a-key") / "labels.bin"
    kept.write_bytes(bytes(3_000_000))
    user.choose("File", "Clear the cache")
    user.settle()
    dialog = user.dialog(ClearCacheDialog)
    assert "3 MB" in dialog.held.text()
    user.confirm(dialog)
    assert not kept.exists()
    assert "3 MB" in user.window.status.saved.text()
