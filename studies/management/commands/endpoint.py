import json
from typing import Any

from django.core.management.base import CommandParser
from django.forms import model_to_dict

from pairlab.launcher import migrate
from studies.errors import Refusal
from studies.management.base import PairlabCommand
from studies.management.commands.account import ask
from studies.models import Endpoint
from studies.recruiting.setup import refuse_faults
from studies.scoring import endpoints


class Command(PairlabCommand):
    help = "Add or change a server that studies can ask as api:NAME. With no name, list them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?")
        parser.add_argument("--url", help="as far as /v1, such as http://127.0.0.1:11434/v1")
        parser.add_argument("--model", help="as the server names it")
        parser.add_argument("--key", action="store_true", help="ask for its key, or read it from standard input")
        parser.add_argument("--concurrency", metavar="N", help="requests at once (16)")
        parser.add_argument("--per-minute", metavar="N", help="requests a minute (no limit)")
        parser.add_argument("--max-requests", metavar="N", help="requests in all, over every study (no limit)")
        parser.add_argument("--options", metavar="JSON", help="added to each request; null leaves one out")
        parser.add_argument("--remove", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        name = options["name"] or ""
        if options["remove"]:
            endpoints.remove(endpoints.named(name))
        elif name:
            endpoint = Endpoint.objects.filter(name=name.lower()).first() or Endpoint()
            if not (endpoint.pk or (options["url"] and options["model"])):
                raise Refusal("A new endpoint needs --url and --model.")
            values = model_to_dict(endpoint) | {"options": json.dumps(endpoint.options)}
            values |= {field: options[field] for field in values if options.get(field) is not None}
            form = endpoints.EndpointForm(values | {"key": ask("Key") if options["key"] else ""}, instance=endpoint)
            refuse_faults(form)
            endpoints.save(form)
        for endpoint in Endpoint.objects.all():
            cap = f" of {endpoint.max_requests:,}" if endpoint.max_requests else ""
            self.stdout.write(f"api:{endpoint.name}: {endpoint}; requests sent: {endpoint.requests_sent:,}{cap}")
