from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0035_problem_kinds"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="is_stalled",
            field=models.BooleanField(default=False),
        ),
    ]
