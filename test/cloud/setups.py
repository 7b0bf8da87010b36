"""Makes up profile files and environments from a seed, with the slips that people make in them."""

import random
import re
from dataclasses import dataclass, replace

PROFILES = ["default", "a", "b", "c d"]
PROFILE_VARIABLES = ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]
NEAR_DEFAULT = "Default|DEFAULT| default "
ARN = "arn:aws:iam::123456789012:role/"
SESSIONS, START_URL = ["one", "two"], "https://example.invalid/start"


@dataclass(frozen=True)
class Setup:
    config: str
    credentials: str
    variables: dict
    profile: str | None

    def has(self, config_headers, credentials_headers):
        return re.search(rf"(?m)^\[({config_headers})\]", self.config) or re.search(
            rf"(?m)^\[({credentials_headers})\]", self.credentials
        )

    def has_profile(self, name):
        bare = "default|" * (name == "default")
        return self.has(rf"""{bare}profile\s+("{name}"|'{name}' |{name.replace(" ", "_")})""", name)

    def borrows_from_near_miss(self):
        """Where no [default] exists, ckpt takes a region from a header such as [Default]."""
        return not self.has_profile("default") and self.has(NEAR_DEFAULT, NEAR_DEFAULT)

    def with_near_default_as(self, name):
        def mend(text, header):
            found = list(re.finditer(rf"(?m)^\[({NEAR_DEFAULT})\]", text))
            if not found:
                return text
            if found[-1][1] == "DEFAULT":  # Every section inherits from it, so it must stay.
                return f"{text}\n[{header}]"
            return f"{text[: found[-1].start()]}[{header}]{text[found[-1].end() :]}"

        config = mend(self.config, f"profile {name}")
        return replace(self, config=config, credentials=mend(self.credentials, name))

    def with_empty_default(self):
        """For ckpt the default profile need not exist, even if it is named."""

        def unshare(text):
            return re.sub(r"(?m)^\[DEFAULT\]", "[ignored]", text)

        config = f"{unshare(self.config)}\n[default]"
        return replace(self, config=config, credentials=unshare(self.credentials))

    def readings(self):
        """What it may plainly mean where botocore fails, the plainest first."""
        yield (setup := self)
        if not setup.has_profile("c d"):
            config = setup.config.replace("[profile c d]", '[profile "c d"]')
            yield (setup := replace(setup, config=config))
        names = [setup.profile, *map(setup.variables.get, PROFILE_VARIABLES), "default"]
        is_default = next(filter(None, names)) == "default"
        if not setup.has_profile("default"):
            if is_default:
                yield setup.with_empty_default()
            yield setup.with_near_default_as("default")
        if is_default:
            variables = setup.variables | dict.fromkeys(PROFILE_VARIABLES, "near")
            setup = replace(setup, variables=variables, profile=setup.profile and "near")
            yield setup.with_near_default_as("near")


class Maker:
    """`home` has the files that the setups name: see long_botocore.py."""

    def __init__(self, seed, home, agent_url):
        self.random = random.Random(seed)
        self.home, self.agent_url = home, agent_url

    def chance(self, share):
        return self.random.random() < share

    def word(self):
        return f"w{self.random.randrange(10**6)}"

    def sometimes(self, share, **settings):
        return {key: value for key, value in settings.items() if self.chance(share)}

    def keys(self):
        keys = {"aws_access_key_id": self.word(), "aws_secret_access_key": f"{self.word()}#=;:"}
        return keys | self.tokens()

    def tokens(self):
        return self.sometimes(0.3, aws_session_token=self.word(), aws_security_token=self.word())

    def role(self):
        role = {"role_arn": ARN + self.word()}
        role |= self.sometimes(0.3, external_id=self.word(), role_session_name=self.word())
        source = self.random.choice(["Environment", "EcsContainer"])
        if self.chance(0.75):
            role["source_profile"] = self.random.choice(PROFILES)
        if self.chance(0.03 if "source_profile" in role else 0.8):
            role["credential_source"] = source
        return role

    def web_identity(self):
        token = {"web_identity_token_file": f"{self.home}/token-of-profile"}
        return token | self.sometimes(0.8, role_arn=ARN + self.word())

    def sso(self):
        role = self.sometimes(0.95, sso_account_id="123456789012", sso_role_name=self.word())
        if self.chance(0.6):
            return role | {"sso_session": self.random.choice(SESSIONS)}
        return role | self.sometimes(0.95, sso_start_url=START_URL, sso_region="eu-west-2")

    def process(self):
        arguments = [
            f"--account={self.word()}",
            "'a # b'",
            '"x ; y"',
            "a=1&b=2",
            "c=3;d=4",
            "e\\ f",
        ]
        command = f"{self.home}/process"
        for argument in self.random.sample(arguments, self.random.randrange(4)):
            command += self.random.choice([" ", "\n", "\n\n", "\n# why\n"]) + argument
        return {"credential_process": command}

    def other(self):
        return self.random.choice(
            [
                {"region": f"eu-{self.word()}-1"},
                {"output": "json"},
                {"s3": "\nmax_concurrent_requests = 2\nrole_arn = nested"},
                {"note": "one\nand another"},
            ]
        )

    def settings(self):
        kinds = [self.keys, self.role, self.web_identity, self.sso, self.process, self.tokens]
        settings = {}
        for kind in self.random.choices(kinds, [5, 5, 1, 2, 3, 1], k=self.random.randrange(3)):
            settings |= kind()
        items = list((settings | self.other()).items())
        self.random.shuffle(items)
        return items

    def sections(self, is_config):
        headers = [name for name in PROFILES if self.chance(0.75 if is_config else 0.5)]
        if is_config:
            forms = ['profile "{}"', "profile '{}' ", "profile {}", "profile \t{}"]
            headers = [
                name
                if name == "default" and self.chance(0.7)
                else self.random.choice(forms[: 2 if " " in name else 4]).format(name)
                for name in headers
            ]
        strays = ["Default", "DEFAULT", " default ", "A", "profile  default", "profile c d"]
        headers += [header for header in strays + ["a"] * is_config if self.chance(0.06)]
        sections = [(header, self.settings()) for header in headers]
        if is_config:
            portal = [("sso_start_url", START_URL), ("sso_region", "eu-west-2")]
            sections += [(f"sso-session {name}", portal) for name in SESSIONS]
        self.random.shuffle(sections)
        return sections

    def lines(self, sections):
        """In ways that all mean the same to configparser."""
        lines, indent = [], ""
        for header, settings in sections:
            lines.append(f"[{header}]" + self.random.choice(["", "", " ; why"]))
            indent = self.random.choice(["", "", "  ", "\t"])
            for key, value in settings:
                first, *rest = value.split("\n")
                name = key.upper() if self.chance(0.1) else key
                lines.append(
                    indent + name + self.random.choice([" = ", "=", ": ", "\t=  "]) + first
                )
                lines += [f"{indent}   {line}" for line in rest]
                if self.chance(0.1):
                    lines.append(self.random.choice(["", " ", "# [a]", "    ; role_arn = x"]))
        return lines

    def variables(self):
        variables = {}
        if self.chance(0.15):
            variables |= {key.upper(): value for key, value in self.keys().items()}
        if self.chance(0.3):
            token = f"{self.home}/token-of-pod"
            variables |= self.sometimes(
                0.85, AWS_WEB_IDENTITY_TOKEN_FILE=token, AWS_ROLE_ARN=f"{ARN}pod"
            )
            variables |= self.sometimes(0.3, AWS_ROLE_SESSION_NAME=self.word())
        if self.chance(0.55):
            # Never both: botocore prefers the second, and the AWS CLI the first.
            variables[self.random.choice(PROFILE_VARIABLES)] = self.random.choice(PROFILES)
        for name, file in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "keys")]:
            variables[name] = f"{self.random.choice([self.home, '~', '$HOME', '${HOME}'])}/{file}"
        variables |= self.sometimes(0.5, AWS_CONTAINER_CREDENTIALS_FULL_URI=self.agent_url)
        return variables | self.sometimes(
            0.1,
            AWS_DEFAULT_REGION="ap-south-2",
            AWS_CREDENTIAL_FILE="~/ec2",
            BOTO_CONFIG=f"{self.home}/boto",
        )

    def slip(self, lines):
        """Spoil one line. Gives the slip's name."""
        index = self.random.randrange(len(lines))
        line = lines[index]
        slips = {"indent": f"      {line}", "repeat": f"{line}\n{line}", "stray": f"oops\n{line}"}
        if line.startswith("["):
            slips |= {"unclosed": line.replace("]", ""), "unopened": line[1:]}
        elif not any("/process" in each for each in lines[max(index - 9, 0) : index + 1]):
            slips |= {"comment": f"{line} # why"}
        name = self.random.choice(sorted(slips))
        lines[index] = slips[name]
        return name

    def make(self):
        """Gives a setup as it was meant, the same as it was typed, and the slip or None."""
        files = {"config": self.lines(self.sections(True))}
        files["credentials"] = self.lines(self.sections(False))
        end = self.random.choice(["\n", "\n", "\r\n"])
        profile = self.random.choice(PROFILES) if self.chance(0.15) else None
        meant = Setup(*(end.join(lines) for lines in files.values()), self.variables(), profile)
        name = self.random.choice(sorted(files))
        if not files[name] or self.chance(0.7):
            return meant, meant, None
        slip = self.slip(files[name])
        return meant, replace(meant, **{name: end.join(files[name])}), slip
