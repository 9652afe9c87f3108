"""Kinds of plumbing in Python."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from .names import Names


@dataclass
class Style(Names):
    """What one program's added code has in common."""

    is_async: bool = False

    @property
    def define(self) -> str:
        return "async def" if self.is_async else "def"

    @property
    def wait(self) -> str:
        return "await " if self.is_async else ""


def helpers(s: Style, outer: str, inner: str) -> str:
    names = [inner, *(s.name() for _ in range(s.random.choice([0, 2, 6, 14]))), outer]
    bodies = ["return {}", "result = {}\n    return result", "pair = ({}, text)\n    return pair[0]"]
    return "\n\n\n".join(
        f"{s.define} {name}(text):\n    " + s.random.choice(bodies).format(f"{s.wait}{below}(text)")
        for below, name in itertools.pairwise(names)
    )


def service(s: Style, outer: str, inner: str) -> str:
    worker, owner, method = s.class_name(), s.class_name(), s.name()
    return f"""class {worker}:
    {s.define} {method}(self, text):
        return {s.wait}{inner}(text)


class {owner}:
    def __init__(self, worker):
        self._worker = worker

    {s.define} {method}(self, text):
        outcome = {s.wait}self._worker.{method}(text)
        return outcome


{owner.upper()} = {owner}({worker}())


{s.define} {outer}(text):
    return {s.wait}{owner.upper()}.{method}(text)"""


def interface(s: Style, outer: str, inner: str) -> str:
    base, method, factory = s.class_name(), s.name(), s.name()
    kinds = [s.class_name() for _ in range(s.random.choice([2, 5, 12]))]
    chosen = s.random.choice(kinds)
    classes = "\n\n\n".join(
        f"class {kind}({base}):\n    {s.define} {method}(self, text):\n        return "
        + (f"{s.wait}{inner}(text)" if kind == chosen else "text.upper()")
        for kind in kinds
    )
    return f"""class {base}(abc.ABC):
    @abc.abstractmethod
    {s.define} {method}(self, text): ...


{classes}


def {factory}(kind="{chosen.lower()}") -> {base}:
    return {{{", ".join(f'"{kind.lower()}": {kind}' for kind in kinds)}}}[kind]()


{s.define} {outer}(text):
    return {s.wait}{factory}().{method}(text)"""


def registry(s: Style, outer: str, inner: str) -> str:
    table, register, handler = s.name().upper(), s.name(), s.name()
    return f"""{table} = {{}}


def {register}(key):
    def add(function):
        {table}[key] = function
        return function

    return add


@{register}("main")
{s.define} {handler}(text):
    return {s.wait}{inner}(text)


{s.define} {outer}(text):
    return {s.wait}{table}["main"](text)"""


def tracing(s: Style, outer: str, inner: str) -> str:
    span, traced = s.name(), s.name()
    return f"""@contextlib.contextmanager
def {span}(title):
    logging.debug("enter %s", title)
    try:
        yield
    except Exception:
        logging.debug("%s went wrong", title)
        raise
    finally:
        logging.debug("leave %s", title)


def {traced}(function):
    @functools.wraps(function)
    {s.define} wrapper(*args, **kwargs):
        with {span}(function.__name__):
            return {s.wait}function(*args, **kwargs)

    return wrapper


@{traced}
{s.define} {outer}(text):
    value = {s.wait}{inner}(text)
    return value"""


def options(s: Style, outer: str, inner: str) -> str:
    tests = "".join(
        f'    if os.environ.get("OPTION_{n}"):\n        extras["option_{n}"] = len(text) + {n}\n'
        for n in range(s.random.choice([5, 30, 120]))
    )
    return f"""{s.define} {outer}(text):
    extras = {{}}
{tests}    logging.debug("%s", extras)
    return {s.wait}{inner}(text)"""


def callback(s: Style, outer: str, inner: str) -> str:
    runner = s.name()
    job = s.random.choice([f"functools.partial({inner}, text)", f"lambda: {inner}(text)"])
    return f"""{s.define} {runner}(job):
    done = {s.wait}job()
    return done


{s.define} {outer}(text):
    return {s.wait}{runner}({job})"""


def computed_property(s: Style, outer: str, inner: str) -> str:
    job, answer = s.class_name(), s.name()
    return f"""class {job}:
    def __init__(self, text):
        self.text = text

    @{s.random.choice(["property", "functools.cached_property"])}
    {s.define} {answer}(self):
        return {s.wait}{inner}(self.text)


{s.define} {outer}(text):
    return {s.wait}{job}(text).{answer}"""


def decorator_class(s: Style, outer: str, inner: str) -> str:
    counted = s.class_name()
    return f"""class {counted}:
    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.function = function
        self.calls = 0

    {s.define} __call__(self, *args, **kwargs):
        self.calls += 1
        return {s.wait}self.function(*args, **kwargs)


@{counted}
{s.define} {outer}(text):
    return {s.wait}{inner}(text)"""


def template_method(s: Style, outer: str, inner: str) -> str:
    base, mixin, step, run, hook = s.class_name(), s.class_name(), s.class_name(), s.name(), s.name()
    return f"""class {base}:
    {s.define} {run}(self, text):
        return {s.wait}self._{hook}(text.strip())

    {s.define} _{hook}(self, text):
        raise NotImplementedError


class {mixin}:
    {s.define} {run}(self, text):
        logging.debug("%s starts", type(self).__name__)
        return {s.wait}super().{run}(text)


class {step}({mixin}, {base}):
    {s.define} _{hook}(self, text):
        return {s.wait}{inner}(text)


{s.define} {outer}(text):
    return {s.wait}{step}().{run}(text)"""


def injection(s: Style, outer: str, inner: str) -> str:
    gateway, user, wire, method = s.class_name(), s.class_name(), s.name(), s.name()
    return f"""@dataclasses.dataclass
class {gateway}:
    deliver: typing.Callable
    title: str = "main"


class {user}:
    def __init__(self, gateway=None, logger=None):
        self._gateway = gateway or {gateway}(deliver=str.upper, title="offline")
        self._logger = logger or logging.getLogger(__name__)

    {s.define} {method}(self, text):
        self._logger.debug("through %s", self._gateway.title)
        return {s.wait}self._gateway.deliver(text)


def {wire}():
    return {user}(gateway={gateway}({inner}))


{s.define} {outer}(text):
    return {s.wait}{wire}().{method}(text)"""


def protocol(s: Style, outer: str, inner: str) -> str:
    shape, echo, real, method, use = s.class_name(), s.class_name(), s.class_name(), s.name(), s.name()
    return f"""class {shape}(typing.Protocol):
    {s.define} {method}(self, text): ...


class {echo}:
    {s.define} {method}(self, text):
        return text


class {real}:
    {s.define} {method}(self, text):
        return {s.wait}{inner}(text)


{s.define} {use}(source: {shape}, text):
    return {s.wait}source.{method}(text)


{s.define} {outer}(text):
    text = {s.wait}{use}({echo}(), text)
    return {s.wait}{use}({real}(), text)"""


def class_registry(s: Style, outer: str, inner: str) -> str:
    table, register, method = s.name().upper(), s.name(), s.name()
    bodies = {"main": f"{s.wait}{inner}(text)", "echo": "text", "loud": "text.upper()"}
    classes = "\n\n\n".join(
        f"""@{register}
class {s.class_name()}:
    key = "{key}"

    {s.define} {method}(self, text):
        return {bodies[key]}"""
        for key in s.random.sample(list(bodies), len(bodies))
    )
    return f"""{table} = {{}}


def {register}(cls):
    {table}[cls.key] = cls
    return cls


{classes}


{s.define} {outer}(text, key="main"):
    cls = {table}.get(key)
    if cls is None:
        raise KeyError(key)
    return {s.wait}cls().{method}(text)"""


def context_manager(s: Style, outer: str, inner: str) -> str:
    scope, method = s.class_name(), s.name()
    enter, leave, block = ("aenter", "aexit", "async with") if s.is_async else ("enter", "exit", "with")
    return f"""class {scope}:
    {s.define} __{enter}__(self):
        self.deliver = {inner}
        return self

    {s.define} __{leave}__(self, kind, error, trace):
        self.deliver = None
        return False

    {s.define} {method}(self, text):
        return {s.wait}self.deliver(text)


{s.define} {outer}(text):
    {block} {scope}() as scope:
        outcome = {s.wait}scope.{method}(text)
    return outcome"""


def singleton(s: Style, outer: str, inner: str) -> str:
    shared, method, getter, slot = s.class_name(), s.name(), s.name(), f"_{s.name()}"
    getters = [
        f"@functools.lru_cache(maxsize=1)\ndef {getter}():\n    return {shared}()",
        f"""{slot} = None


def {getter}():
    global {slot}
    if {slot} is None:
        {slot} = {shared}()
    return {slot}""",
    ]
    return f"""class {shared}:
    {s.define} {method}(self, text):
        return {s.wait}{inner}(text)


{s.random.choice(getters)}


{s.define} {outer}(text):
    return {s.wait}{getter}().{method}(text)"""


def dispatch_table(s: Style, outer: str, inner: str) -> str:
    mode, table, skip = s.class_name(), s.name().upper(), s.name()
    return f"""class {mode}(enum.Enum):
    DRY = "dry"
    LIVE = "live"


{s.define} {skip}(text):
    return text


{table} = {{{mode}.DRY: {skip}, {mode}.LIVE: {inner}}}


{s.define} {outer}(text, mode={mode}.LIVE):
    return {s.wait}{table}[mode](text)"""


def result_wrapper(s: Style, outer: str, inner: str) -> str:
    outcome, capture = s.class_name(), s.name()
    return f"""@dataclasses.dataclass
class {outcome}:
    value: object = None
    error: Exception | None = None

    def unwrap(self):
        if self.error is not None:
            raise self.error
        return self.value


{s.define} {capture}(text):
    try:
        return {outcome}(value={s.wait}{inner}(text))
    except Exception as error:
        return {outcome}(error=error)


{s.define} {outer}(text):
    outcome = {s.wait}{capture}(text)
    return outcome.unwrap()"""


def middleware(s: Style, outer: str, inner: str) -> str:
    stages = [s.name() for _ in range(s.random.choice([1, 3]))]
    definitions = "\n\n\n".join(
        f"{s.define} {stage}(following, text):\n    return {s.wait}following(text.strip())" for stage in stages
    )
    return f"""{definitions}


{s.define} {outer}(text):
    handler = {inner}
    for stage in [{", ".join(stages)}]:
        handler = functools.partial(stage, handler)
    return {s.wait}handler(text)"""


def worker(s: Style, outer: str, inner: str) -> str:
    if s.is_async:
        return f"async def {outer}(text):\n    task = asyncio.create_task({inner}(text))\n    return await task"
    return f"""def {outer}(text):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit({inner}, text).result()"""


KINDS: list[Callable[[Style, str, str], str]] = [
    helpers,
    service,
    interface,
    registry,
    tracing,
    options,
    callback,
    computed_property,
    decorator_class,
    template_method,
    injection,
    protocol,
    class_registry,
    context_manager,
    singleton,
    dispatch_table,
    result_wrapper,
    middleware,
    worker,
]
MODULES = [
    "abc",
    "asyncio",
    "concurrent.futures",
    "contextlib",
    "dataclasses",
    "enum",
    "functools",
    "logging",
    "os",
    "typing",
]
