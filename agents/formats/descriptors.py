"""Protobuf descriptors from what a registry holds: compiled files, or their source."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

_ROOT = "leafwatch-root.proto"
# Producers import these files without registering them. Their packages have them compiled.
_BUILT_IN = {
    "google/protobuf/": "google.protobuf.",
    "google/type/": "google.type.",
    "confluent/": "confluent_kafka.schema_registry.confluent.",
}


def load_file(text: str, references: dict[str, str]) -> FileDescriptor:
    """The file that `text` describes. Each of `references` follows those that it needs."""
    files: dict[str, FileDescriptorProto] = {}
    for name, schema in [*references.items(), (_ROOT, text)]:
        if name in files or _add_built_in(name, files):
            continue
        try:
            file = FileDescriptorProto.FromString(base64.b64decode(schema, validate=True))
        except ValueError:
            file = _compile(schema, files)
        for dependency in file.dependency:
            _add_built_in(dependency, files)
        file.name = name
        files[name] = file
    # A pool for each schema, since its versions use the same names.
    pool = DescriptorPool()
    for file in files.values():
        pool.Add(file)
    root: FileDescriptor = pool.FindFileByName(_ROOT)
    return root


def _add_built_in(name: str, files: dict[str, FileDescriptorProto]) -> bool:
    for folder, package in _BUILT_IN.items():
        if name not in files and re.fullmatch(rf"{folder}[a-z_/]+\.proto", name):
            module = package + name.removeprefix(folder).removesuffix(".proto").replace("/", ".")
            try:
                descriptor = importlib.import_module(module + "_pb2").DESCRIPTOR
            except ImportError:
                return False
            for dependency in descriptor.dependencies:
                _add_built_in(dependency.name, files)
            files[name] = FileDescriptorProto.FromString(descriptor.serialized_pb)
            files[name].name = name
    return name in files


def _compile(source: str, files: dict[str, FileDescriptorProto]) -> FileDescriptorProto:
    for name in re.findall(r"""import\s+(?:public\s+|weak\s+)?["']([^"']+)""", source):
        _add_built_in(name, files)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / _ROOT).write_text(source, "utf-8")
        (folder / "in").write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        options = ["-I.", "--descriptor_set_in=in", "--descriptor_set_out=out", _ROOT]
        # In a process of its own, since protoc aborts on some input.
        result = subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise ValueError(result.stderr.strip())
        return FileDescriptorSet.FromString((folder / "out").read_bytes()).file[0]
