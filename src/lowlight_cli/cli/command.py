"""What every subcommand does alike: it groups its options in `--help`, and refuses repeats."""

from collections import Counter, defaultdict
from typing import Any

from typer.core import TyperCommand

from lowlight_cli.errors import UsageError


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would keep the last of an option's values, and drop the rest unsaid."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter[Any](given).items():
            takes_one = not option.multiple and (option.secondary_opts or not _is_flag(option))
            if count > 1 and takes_one and not ctx.resilient_parsing:
                names = "/".join([*option.opts[:1], *option.secondary_opts])
                raise UsageError(f"{names} is given {count} times, and takes one value")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Typer groups options only in its boxed help, which reads users' text as markup."""
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = "Arguments" if parameter.param_type_name == "argument" else "Options"
                groups[getattr(parameter, "rich_help_panel", None) or title].append(record)
        for title, records in sorted(groups.items(), key=lambda it: it[0] == "Options"):
            with formatter.section(title):
                formatter.write_dl(records)


def _is_flag(option: Any) -> bool:
    return bool(getattr(option, "is_flag", False))


def examples(*lines: str) -> str:
    """The end of a command's help."""
    return "\b\nExamples:\n" + "\n".join(f"  lowlight {line}" for line in lines)
