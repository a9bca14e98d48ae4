def enhance() -> None:
    raise NotImplementedError
