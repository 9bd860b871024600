import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import studies.models.study
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Contestant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('recipe', models.CharField(default='default', max_length=200)),
                ('primary', models.BooleanField(default=False)),
                ('exploratory', models.BooleanField(default=False, editable=False)),
                ('provenance', models.JSONField(default=dict, editable=False)),
            ],
        ),
        migrations.CreateModel(
            name='Dataset',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('trait', models.CharField(default='bmi', max_length=100)),
                ('basis', models.TextField(blank=True, help_text='What lets you show these photos to participants. A study cannot launch without it.', verbose_name='consent or licence basis')),
                ('measurement', models.CharField(blank=True, choices=[('measured', 'Measured, or taken from records'), ('self-reported', 'Reported by the people pictured')], max_length=15, verbose_name='the values were')),
                ('guardian_consent', models.BooleanField(default=False, help_text='Without it, anyone known to be under 18 is left out of pairs.', verbose_name='guardians consented for everyone under 18')),
                ('group_columns', models.JSONField(default=list, editable=False)),
                ('has_people', models.BooleanField(default=False, editable=False)),
                ('has_split', models.BooleanField(default=False, editable=False)),
                ('drawn', models.BooleanField(default=False, editable=False, verbose_name='drawn faces')),
                ('fingerprint', models.CharField(blank=True, editable=False, max_length=64)),
                ('options', models.JSONField(default=dict, editable=False, help_text='How its table was read.')),
                ('summary', models.JSONField(default=dict, editable=False)),
                ('saved', models.BooleanField(default=True, editable=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Participant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('worker_id', models.CharField(help_text="The route's id for them.", max_length=128)),
            ],
        ),
        migrations.CreateModel(
            name='Recruitment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('route', models.CharField(default='link', max_length=20)),
            ],
        ),
        migrations.CreateModel(
            name='Seat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('block', models.PositiveIntegerField()),
                ('number', models.PositiveIntegerField(help_text='Within its block. Odd seats mirror the sides of even ones.')),
                ('makeup_round', models.PositiveSmallIntegerField(default=0, help_text='Above 0, it re-asks skipped pairs.')),
                ('free_at', models.DateTimeField(help_text='When its lease ends.')),
                ('retired', models.BooleanField(default=False, help_text='Never offered again: a make-up round covers it.')),
            ],
        ),
        migrations.CreateModel(
            name='LeftOut',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('row', models.PositiveIntegerField()),
                ('item', models.TextField()),
                ('reason', models.TextField()),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='left_out', to='studies.dataset')),
            ],
        ),
        migrations.CreateModel(
            name='Photo',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('item', models.TextField(help_text='As the table names it.')),
                ('person', models.TextField(help_text='The item itself, where the table has no person column.')),
                ('value', models.FloatField()),
                ('split', models.CharField(blank=True, choices=[('train', 'Train'), ('test', 'Test')], max_length=5)),
                ('groups', models.JSONField(default=dict)),
                ('minor', models.BooleanField(default=False, help_text='Known to be under 18.')),
                ('pairable', models.BooleanField(default=True, help_text='Whether participants may be shown it.')),
                ('digest', models.CharField(help_text='SHA-256 of the stored JPEG.', max_length=64)),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='photos', to='studies.dataset')),
            ],
        ),
        migrations.CreateModel(
            name='Prediction',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('for_audit', models.BooleanField(default=False, help_text="From the audit's own folds.")),
                ('value', models.FloatField()),
                ('contestant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='predictions', to='studies.contestant')),
                ('photo', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.photo')),
            ],
        ),
        migrations.CreateModel(
            name='Sitting',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('started', 'Started'), ('won', 'Won'), ('surplus', 'Surplus'), ('excluded', 'Excluded'), ('withdrawn', 'Withdrawn')], default='started', max_length=10)),
                ('flags', models.JSONField(default=list)),
                ('place_id', models.CharField(blank=True, help_text='The assignment or submission, as claimed.', max_length=128)),
                ('arrival', models.JSONField(default=dict, help_text='What the route needs for its hand-off.')),
                ('address_hash', models.CharField(blank=True, max_length=32)),
                ('consent_version', models.CharField(max_length=16)),
                ('consented_at', models.DateTimeField()),
                ('active_at', models.DateTimeField()),
                ('finished_at', models.DateTimeField(help_text='Set means pay is due, whatever the state.', null=True)),
                ('device', models.CharField(blank=True, max_length=10)),
                ('about_you', models.JSONField(default=dict)),
                ('participant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='sittings', to='studies.participant')),
                ('recruitment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sittings', to='studies.recruitment')),
                ('seat', models.ForeignKey(help_text='The seat it was dealt.', on_delete=django.db.models.deletion.CASCADE, related_name='sittings', to='studies.seat')),
            ],
        ),
        migrations.AddField(
            model_name='seat',
            name='winner',
            field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='won_seat', to='studies.sitting'),
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('state', models.CharField(choices=[('draft', 'Draft'), ('ready', 'Ready'), ('collecting', 'Collecting'), ('paused', 'Paused'), ('closed', 'Closed')], default='draft', editable=False, max_length=10)),
                ('simulated', models.BooleanField(default=False, editable=False)),
                ('key', models.CharField(default=studies.models.study.new_key, editable=False, max_length=32, unique=True)),
                ('out_dir', models.TextField(blank=True, editable=False)),
                ('declined', models.PositiveIntegerField(default=0, editable=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('launched_at', models.DateTimeField(editable=False, null=True)),
                ('closed_at', models.DateTimeField(editable=False, null=True)),
                ('group', models.CharField(blank=True, help_text='Its labels make the categories. Empty means gender, if the dataset has it; “none” pools all.', max_length=100, verbose_name='group column')),
                ('labels', models.CharField(blank=True, help_text='Such as “female, male”, where other groups are too small to fill their cells. Empty pairs all.', max_length=500, verbose_name='labels to pair')),
                ('bins', models.CharField(default='0.5:15.5:1', help_text='Gaps between the two values: LOW:HIGH:STEP, or edges such as 0,2,5,10.', max_length=1000, validators=[studies.models.study.validate_bins])),
                ('per_cell', models.PositiveIntegerField(default=20, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000)], verbose_name='pairs per category and bin')),
                ('seed', models.PositiveIntegerField(default=0)),
                ('split', models.CharField(choices=[('across-people', "Across people: the table's split, or cross-fitting if it has none"), ('within-person', "Within person: the model trains on a test person's other photos"), ('cross-fit', "Cross-fit over all rows, whatever the table's split")], default='across-people', max_length=20)),
                ('crop', models.CharField(choices=[('whole', 'The photo as supplied'), ('face', 'The face, detected and aligned')], default='whole', max_length=20)),
                ('question', models.CharField(blank=True, help_text='Empty asks the usual question for the trait.', max_length=300)),
                ('answers_per_pair', models.PositiveIntegerField(default=3, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)])),
                ('block_size', models.PositiveIntegerField(default=30, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(500)], verbose_name='pairs per block')),
                ('blocks_per_person', models.PositiveIntegerField(default=1, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000)])),
                ('practice_trials', models.PositiveIntegerField(default=3, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(20)])),
                ('exposure_ms', models.PositiveIntegerField(default=0, help_text='Photos are hidden after this long. 0 leaves them up.', verbose_name='exposure limit, ms')),
                ('contact', models.CharField(blank=True, help_text='Whom participants can write to, and how.', max_length=500)),
                ('consent', models.TextField(blank=True, help_text='Empty uses the standard text.')),
                ('instructions', models.TextField(blank=True, help_text='Empty uses the standard text.')),
                ('debrief', models.TextField(blank=True, help_text='Empty uses the standard text.')),
                ('about_you', models.TextField(blank=True, help_text='One a line, all optional. List any choices after it: Your gender | woman | man | another', verbose_name='questions about the participant')),
                ('lease_minutes', models.PositiveIntegerField(default=10, help_text="An idle participant's seat is offered again after this.", validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1440)])),
                ('sittings_per_address', models.PositiveIntegerField(default=250, help_text='Unfinished or excluded sittings that one network address may start in an hour on a link.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000)])),
                ('catch_trials', models.PositiveIntegerField(default=4, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(20)])),
                ('max_failed_catches', models.PositiveIntegerField(default=1, help_text='One failure flags; more than this excludes.')),
                ('too_fast_ms', models.PositiveIntegerField(default=300, verbose_name='too fast, ms')),
                ('max_fast_share', models.FloatField(default=0.25, help_text='Of answers; more excludes.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1)])),
                ('max_side_share', models.FloatField(default=0.9, help_text='Of answers; more excludes.', validators=[django.core.validators.MinValueValidator(0.5), django.core.validators.MaxValueValidator(1)])),
                ('max_skip_share', models.FloatField(default=0.5, help_text='Of pairs; more excludes.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1)])),
                ('max_away_seconds', models.PositiveIntegerField(default=60, help_text='More time away from the page flags.')),
                ('exclude_away', models.BooleanField(default=False, verbose_name='exclude for time away')),
                ('margin', models.FloatField(default=5, help_text='A model this close to an individual person counts as equivalent.', validators=[django.core.validators.MinValueValidator(0.1), django.core.validators.MaxValueValidator(50)], verbose_name='equivalence margin, points')),
                ('audit_group', models.CharField(blank=True, help_text='A column to audit for bias. Empty for none.', max_length=100)),
                ('audit_pairs', models.PositiveIntegerField(default=2000, validators=[django.core.validators.MinValueValidator(2), django.core.validators.MaxValueValidator(100000)])),
                ('audit_people', models.BooleanField(default=False, verbose_name="put the audit's pairs to people too")),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='studies', to='studies.dataset')),
            ],
            options={
                'verbose_name_plural': 'studies',
            },
        ),
        migrations.AddField(
            model_name='sitting',
            name='study',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='sittings', to='studies.study'),
        ),
        migrations.AddField(
            model_name='seat',
            name='study',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='seats', to='studies.study'),
        ),
        migrations.AddField(
            model_name='recruitment',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='recruitments', to='studies.study'),
        ),
        migrations.AddField(
            model_name='participant',
            name='study',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='participants', to='studies.study'),
        ),
        migrations.CreateModel(
            name='Pair',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('scored', 'Scored'), ('audit', 'Audit'), ('catch', 'Catch'), ('practice', 'Practice')], default='scored', max_length=10)),
                ('number', models.PositiveIntegerField()),
                ('category', models.TextField(blank=True)),
                ('bin_low', models.FloatField(null=True)),
                ('bin_high', models.FloatField(null=True)),
                ('photo_a', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.photo')),
                ('photo_b', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.photo')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pairs', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('import', 'Reading the table and photos'), ('capacity', 'Checking which cells the data can fill'), ('plan', 'Working out precision and power'), ('prepare', 'Building the pairs'), ('rehearse', 'Rehearsing with simulated participants'), ('report', 'Writing the report'), ('delete', 'Deleting')], max_length=10)),
                ('state', models.CharField(choices=[('waiting', 'Waiting'), ('running', 'Running'), ('done', 'Done'), ('failed', 'Failed')], default='waiting', max_length=10)),
                ('attempt', models.PositiveSmallIntegerField(default=0)),
                ('done', models.PositiveIntegerField(default=0)),
                ('total', models.PositiveIntegerField(default=0)),
                ('result', models.JSONField(default=dict)),
                ('error', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('alive_at', models.DateTimeField(default=django.utils.timezone.now, help_text='The last sign of life from its worker.')),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='studies.dataset')),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='studies.study')),
            ],
        ),
        migrations.AddField(
            model_name='contestant',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='contestants', to='studies.study'),
        ),
        migrations.CreateModel(
            name='Allocation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('fold', models.SmallIntegerField()),
                ('audit_fold', models.SmallIntegerField(help_text='Set where the test rows hold too few of a group, so the audit cross-fits all rows.', null=True)),
                ('photo', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='allocations', to='studies.photo')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='allocations', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Team',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('command_line', models.BooleanField(default=False, editable=False)),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('command_line', True)), fields=('command_line',), name='one_command_line_team')],
            },
        ),
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.PositiveSmallIntegerField(choices=[(1, 'Viewer: sees studies and downloads reports'), (2, 'Editor: also imports, designs, rehearses and pauses'), (3, 'Owner: also launches, pays, erases and manages the team')], default=2)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('team', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to='studies.team')),
            ],
        ),
        migrations.AddField(
            model_name='dataset',
            name='team',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='datasets', to='studies.team'),
        ),
        migrations.CreateModel(
            name='Action',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('actor', models.CharField(blank=True, help_text='Empty for Pairlab itself or its command line.', max_length=150)),
                ('kind', models.CharField(max_length=20)),
                ('subject', models.TextField(blank=True)),
                ('detail', models.TextField(blank=True)),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='actions', to='studies.study')),
                ('team', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='actions', to='studies.team')),
            ],
        ),
        migrations.CreateModel(
            name='Trial',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField()),
                ('a_on_left', models.BooleanField()),
                ('catch_answer', models.CharField(blank=True, help_text='The right side, on a catch trial.', max_length=5)),
                ('pair', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='studies.pair')),
                ('seat', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='studies.seat')),
            ],
        ),
        migrations.CreateModel(
            name='Answer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('choice', models.CharField(choices=[('left', 'Left'), ('right', 'Right'), ('skip', 'Skip'), ('unseen', 'A photo failed to load')], max_length=6)),
                ('response_ms', models.PositiveIntegerField()),
                ('away_ms', models.PositiveIntegerField(default=0)),
                ('shown_px', models.PositiveSmallIntegerField(default=0, help_text="Side of each photo's frame, CSS pixels.")),
                ('input', models.CharField(blank=True, help_text='key, mouse or touch', max_length=5)),
                ('sitting', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='answers', to='studies.sitting')),
                ('trial', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='answers', to='studies.trial')),
            ],
        ),
        migrations.AddConstraint(
            model_name='photo',
            constraint=models.UniqueConstraint(fields=('dataset', 'item'), name='one_photo_per_item'),
        ),
        migrations.AddIndex(
            model_name='sitting',
            index=models.Index(fields=['study', 'state'], name='sittings_by_state'),
        ),
        migrations.AddIndex(
            model_name='sitting',
            index=models.Index(fields=['study', 'address_hash', 'consented_at'], name='sittings_by_address'),
        ),
        migrations.AddConstraint(
            model_name='sitting',
            constraint=models.UniqueConstraint(fields=('participant', 'seat'), name='one_sitting_per_seat'),
        ),
        migrations.AddIndex(
            model_name='seat',
            index=models.Index(condition=models.Q(('retired', False), ('winner', None)), fields=['study', 'free_at', 'id'], name='open_seats'),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(fields=('study', 'block', 'number'), name='one_seat_per_number'),
        ),
        migrations.AddConstraint(
            model_name='participant',
            constraint=models.UniqueConstraint(fields=('study', 'worker_id'), name='one_participant_per_id'),
        ),
        migrations.AddConstraint(
            model_name='pair',
            constraint=models.UniqueConstraint(fields=('study', 'kind', 'number'), name='one_pair_per_number'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(condition=models.Q(('state__in', ['waiting', 'running'])), fields=['alive_at'], name='open_jobs'),
        ),
        migrations.AddConstraint(
            model_name='allocation',
            constraint=models.UniqueConstraint(fields=('study', 'photo'), name='one_fold_per_photo'),
        ),
        migrations.AddConstraint(
            model_name='membership',
            constraint=models.UniqueConstraint(fields=('team', 'user'), name='one_role_per_member'),
        ),
        migrations.AddConstraint(
            model_name='trial',
            constraint=models.UniqueConstraint(fields=('seat', 'position'), name='one_trial_per_position'),
        ),
        migrations.AddConstraint(
            model_name='answer',
            constraint=models.UniqueConstraint(fields=('sitting', 'trial'), name='one_answer_per_trial'),
        ),
    ]
