import uuid

from django.db import migrations

# As in `Conversation.pk_for`.
NAMESPACE = uuid.UUID("5b1f0c0e-7a57-4c1d-9b0e-3f6a2d8c41e7")


def note_each_approvals_conversation(apps, schema_editor):
    approvals = apps.get_model("routing", "Approval").objects
    made_by_agents = approvals.exclude(call__agent="").values_list("pk", "call__owner", "call__conversation")
    for pk, owner, name in list(made_by_agents):
        approvals.filter(pk=pk).update(conversation=uuid.uuid5(NAMESPACE, f"{owner}\x00{name}"))


class Migration(migrations.Migration):
    dependencies = [("routing", "0005_turns_and_confirmations")]

    operations = [migrations.RunPython(note_each_approvals_conversation, migrations.RunPython.noop)]
