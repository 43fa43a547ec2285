from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0032_trials"),
    ]

    operations = [
        migrations.AddField(
            model_name="pullrequestwatch",
            name="poll_after",
            field=models.DateTimeField(null=True),
        ),
    ]
