"""The task as an oTree live page, its quickest way to save each answer."""

from otree.api import BaseConstants, BaseGroup, BasePlayer, BaseSubsession, ExtraModel, Page, models


class C(BaseConstants):
    NAME_IN_URL = "pairs"
    PLAYERS_PER_GROUP = None
    NUM_ROUNDS = 1


class Subsession(BaseSubsession):
    pass


class Group(BaseGroup):
    pass


class Player(BasePlayer):
    pass


class Answer(ExtraModel):
    player = models.Link(Player)
    position = models.IntegerField()
    choice = models.StringField()
    ms = models.IntegerField()


class Task(Page):
    @staticmethod
    def live_method(player, data):
        Answer.create(player=player, **data)
        return {player.id_in_group: data["position"]}


page_sequence = [Task]
