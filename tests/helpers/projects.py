"""Project files and git repositories, as a test's user writes them."""

import subprocess
from pathlib import Path

NO_SOURCES = "<configuration><packageSources><clear/></packageSources></configuration>"
NET10 = "<TargetFramework>net10.0</TargetFramework>"
EXE = "<OutputType>Exe</OutputType>"


def write(path, text):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def project(path, properties, rest=""):
    body = f"<PropertyGroup>{properties}</PropertyGroup>{rest}"
    return write(path, f'<Project Sdk="Microsoft.NET.Sdk">{body}</Project>')


def git(*arguments):
    settings = ["user.name=a", "user.email=a@example.org", "init.defaultBranch=main"]
    settings.append("protocol.file.allow=always")
    flags = [word for setting in settings for word in ("-c", setting)]
    done = subprocess.run(["git", *flags, *arguments], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(title, folder="."):
    git("-C", folder, "add", "--all")
    git("-C", folder, "commit", "--message", title)
    return git("-C", folder, "rev-parse", "--short", "HEAD")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))
