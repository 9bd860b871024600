import secrets

SESSION_CONFIGS = [{"name": "pairs", "app_sequence": ["pairs"], "num_demo_participants": 1}]
SESSION_CONFIG_DEFAULTS = {"real_world_currency_per_point": 1, "participation_fee": 0}
LANGUAGE_CODE = "en"
SECRET_KEY = secrets.token_hex()
