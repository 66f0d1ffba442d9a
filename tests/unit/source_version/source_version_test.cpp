#include "scheduler/source_version.h"

#include <gmock/gmock.h>

#include <thread>

#include "scheduler/source_version_syntax.h"
#include "support/random.h"
#include "tests/unit/scratch_folder.h"

namespace sweep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Source : public testing::Test {
 protected:
  Source() {
    project.write("train.py", "import os, helper\n");
    project.write("helper.py", "import train\n");
    project.write("unrelated.py", "");
  }

  std::vector<std::string> files_of(const std::vector<std::string>& argv) const {
    const SourceVersion version(argv, project.path());
    std::vector<std::string> names;
    for (const auto& [name, hash] : version.files()) names.push_back(name);
    return names;
  }

  void write_executable(const fs::path& name, std::string_view contents) const {
    fs::permissions(project.write(name, contents), fs::perms::owner_all);
  }

  ScratchFolder project;
};

TEST_F(Source, IsFoundBehindEveryLauncher) {
  write_executable(".venv/bin/torchrun", "#!/usr/bin/python3\n");
  project.write(".venv/pyvenv.cfg", "");
  project.write("data.csv", "");
  for (const std::vector<std::string>& argv : std::vector<std::vector<std::string>>{
           {"/usr/bin/env", "python3", "-u", "./train.py", "--data", "data.csv", std::string(5000, 'x')},
           {"python", project.path() / "train.py"},
           {"python", "-m", "train"},
           {".venv/bin/torchrun", "--nproc-per-node", "2", "train.py"},
           {"torchrun", "--standalone", "-m", "train"},
           {"uv", "run", "--no-project", "train.py"},
           {"python3.11", "-c", "from train import main; main()"},
           {"/bin/bash", "-lc", "echo unrelated.py && python 'train.py' \"$@\" > unrelated.py # unrelated.py"},
           {"sh", "-c", "result=$(python train.py)"},
           {"sh", "-c", "exec python \"$0\"", "train.py"},
       }) {
    EXPECT_THAT(files_of(argv), ElementsAre("helper.py", "train.py")) << argv.back();
  }
  EXPECT_THAT(files_of({"/bin/true"}), IsEmpty());
  EXPECT_THAT(files_of({}), IsEmpty());
}

TEST_F(Source, FollowsShellScripts) {
  write_executable("bin/run", "#!/bin/bash\n. \"$(dirname \"$0\")/env.sh\"\ncd sub && python inner.py\n");
  project.write("bin/env.sh", "bash bin/run\n");
  project.write("sub/inner.py", "");
  EXPECT_THAT(files_of({"bin/run"}), ElementsAre("bin/env.sh", "bin/run", "sub/inner.py"));
}

TEST_F(Source, IsAnExecutableUnlessTheCommandBuildsIt) {
  write_executable("train", "\177ELF");
  project.write("train.cpp", "");
  EXPECT_THAT(files_of({"nice", "./train"}), ElementsAre("train"));
  EXPECT_THAT(files_of({"sh", "-c", "g++ train.cpp -o train && ./train"}), ElementsAre("train.cpp"));
}

TEST_F(Source, FollowsPackagesAndRelativeImports) {
  project.write("src/app/__init__.py", "");
  project.write("src/app/__main__.py", "from .models import net as n, CONSTANT\n");
  project.write("src/app/models/net.py", "def f():\n    from .. import (\n  util,  # why\n)\n");
  project.write("src/app/models/unused.py", "");
  project.write("src/app/util.py", "importlib.import_module('app.plugin')");
  project.write("src/app/plugin.py", "");
  EXPECT_THAT(files_of({"python", "-m", "app"}),
              ElementsAre("src/app/__init__.py", "src/app/__main__.py", "src/app/models/net.py", "src/app/plugin.py",
                          "src/app/util.py"));
}

TEST_F(Source, FollowsAnExtendedModulePath) {
  project.write("tools/a.py", "sys.path.insert(0, str(Path(__file__).parent.parent / 'lib'))\nimport b\n");
  project.write("tools/c.py", "import b\n");
  project.write("lib/b.py", "");
  EXPECT_THAT(files_of({"python", "tools/a.py"}), ElementsAre("lib/b.py", "tools/a.py"));
  EXPECT_THAT(files_of({"env", "PYTHONPATH=lib", "python", "tools/c.py"}), ElementsAre("lib/b.py", "tools/c.py"));
}

TEST_F(Source, ChangesOnlyWithItsContents) {
  std::this_thread::sleep_for(std::chrono::milliseconds(30));  // so that stat alone is trusted
  const auto now = [&] { return SourceVersion({"python", "train.py"}, project.path()); };
  SourceVersion version = now();
  project.write("unrelated.py", "edited");
  project.write("train.py", "import os, helper\n");
  EXPECT_THAT(version.changed_files(), IsEmpty());
  EXPECT_EQ(now().hash(), version.hash());

  const auto date = fs::last_write_time(project.path() / "helper.py");
  fs::last_write_time(project.write("helper.py", "import other\n"), date);
  EXPECT_THAT(version.changed_files(), ElementsAre("helper.py"));
  EXPECT_THAT(version.changed_files(), ElementsAre("helper.py"));
  EXPECT_NE(now().hash(), version.hash());

  project.write("helper.py", "import train\n");
  fs::remove(project.path() / "train.py");
  EXPECT_THAT(version.changed_files(), ElementsAre("train.py"));
}

TEST(SourceSyntax, ImportsInStringsAndCommentsAreNotImports) {
  EXPECT_THAT(python_imports(R"('''
import a
''' # import b
x = "import c \" import d"; import e.f as g, \
    h
try: from i import *
except ImportError: from . j import k
from.l import m
)")
                  .modules,
              ElementsAre("e.f", "h", "i.", ".j.k", ".l.m"));
}

TEST(SourceSyntax, AnyTextIsAccepted) {
  const std::vector<std::string> pieces{"import", "from", "as", " ",  ".", "a", "'", "\"", "\\",      "\n",
                                        "(",      ")",    "$(", "${", "#", "*", ";", ">",  "sys.path"};
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string code;
    for (int i = 0; i < 20; ++i) code += pieces[random() % pieces.size()];
    EXPECT_LE(python_imports(code).modules.size(), code.size());
    EXPECT_THAT(shell_commands(code), testing::Each(testing::Not(IsEmpty())));
  }
}

}  // namespace
}  // namespace sweep
