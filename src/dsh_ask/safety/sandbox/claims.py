"""What a question has made outside its workspace, and may go on using: scratch files, sockets, packages."""

import os

# Anyone may make a new name directly in these.
_SHARED_TEMP = ("/tmp/", "/dev/shm/")


class Claims:
    """A set of names in the file at `path`, shared by `ask` and all the question's supervisors."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._names: set[str] = set()
        self._read_to = 0

    def __contains__(self, name: str) -> bool:
        if name not in self._names and os.path.exists(self._path):
            with open(self._path, "rb") as file:
                file.seek(self._read_to)
                self._names.update(os.fsdecode(file.read()).split("\0"))
                self._read_to = file.tell()
        return name in self._names

    def add(self, name: str) -> None:
        with open(self._path, "ab", buffering=0) as file:
            file.write(os.fsencode(f"{name}\0"))
        self._names.add(name)

    def take(self, path: str) -> bool:
        """Whether `path` is the question's, which it becomes if nothing is there yet."""
        if path not in self and not os.path.lexists(path):
            self.add(path)
        return path in self._names

    def take_scratch(self, path: str) -> bool:
        """The same for anything under a new name in `/tmp` or `/dev/shm`."""
        for folder in _SHARED_TEMP:
            if path.startswith(folder):
                return self.take(folder + path.removeprefix(folder).partition("/")[0])
        return False


def is_claimed_in(folder: str, name: str) -> bool:
    """By any of the `.claims` files there."""
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return any(name in Claims(f"{folder}/{file}") for file in files if file.endswith(".claims"))
