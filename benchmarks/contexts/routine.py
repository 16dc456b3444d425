"""The routine sessions that surround a story: other orders, other tasks, other talk."""

import json
import random
from pathlib import Path
from typing import Any

Turn = tuple[str, str]

_SUPPORT = {
    "en": (
        "kettle|desk lamp|rucksack|blender|rain jacket|bath mat|toaster|water filter",
        "Where is my order {n}? It's the {thing}.|Has the {thing} been sent yet? Order {n}."
        "|I'd like to return the {thing} from order {n}.|Can I get the invoice for order {n}?",
        "Order {n} was delivered to your address on time. Is there anything else?"
        "|Your {thing} is with the courier, and order {n} should arrive in two days."
        "|I've emailed the papers for order {n}. Any refund goes back to your card within a week.",
        "Great, thanks.|OK, that's all.",
    ),
    "pt": (
        "chaleira|mochila|torradeira|estante|almofada|mesa|cortina|panela",
        "Onde está a minha encomenda {n}? É a {thing}.|A {thing} já foi enviada? Encomenda {n}."
        "|Queria devolver a {thing} da encomenda {n}.|Podem mandar a fatura da encomenda {n}?",
        "A encomenda {n} foi entregue na sua morada. Posso ajudar em mais alguma coisa?"
        "|A {thing} está com a transportadora, e a encomenda {n} chega em dois dias."
        "|Enviei os documentos da encomenda {n}. Qualquer reembolso demora uma semana.",
        "Ótimo, obrigado.|Está bem, é tudo.",
    ),
    "zh": (
        "水壶|台灯|背包|榨汁机|雨衣|地垫|烤箱|保温杯",
        "我的订单{n}到哪了？买的是{thing}。|{thing}发货了吗？订单{n}。|订单{n}的{thing}我想退货。",
        "订单{n}已按时送到您的地址，还有别的需要吗？|{thing}已交给快递，订单{n}两天内送达。"
        "|订单{n}的单据已发到您的邮箱，如有退款会在一周内原路退回。",
        "好的，谢谢。|没事了。",
    ),
}
_MODULES = "cart|invoice|profile|search|mailer|upload|report|cache|auth|queue"
_CODING = {
    "en": (
        _MODULES,
        "The tests of {path} fail, please fix them.|Add logging to {path}."
        "|Why is the build warning about {path}?|Tidy up the {thing} code in {path}.",
        "I renamed a few helpers in {path}, and the {thing} tests pass again."
        "|An import was unused in {path}. I removed it and committed the change."
        "|The {thing} module now reports errors with their cause. It is ready to deploy.",
        "Looks good.|Thanks, merge it.",
    ),
    "pt": (
        _MODULES,
        "Os testes de {path} falham, corrige por favor.|Acrescenta logs a {path}."
        "|Porque é que há um aviso em {path}?|Arruma o código de {path}.",
        "Mudei o nome de algumas funções em {path}, e os testes voltaram a passar."
        "|Havia um import a mais em {path}. Tirei-o e fiz commit."
        "|O módulo {thing} já mostra a causa dos erros, e pode ir para produção.",
        "Está bom.|Obrigado, faz merge.",
    ),
    "zh": (
        _MODULES,
        "{path} 的测试失败了，请修一下。|给 {path} 加点日志。|构建时 {path} 为什么有警告？",
        "我重命名了 {path} 里的几个函数，测试已经通过。|{path} 有个多余的导入，已删除并提交。"
        "|{thing} 模块现在会报告错误原因，可以发布了。",
        "可以。|谢谢，合并吧。",
    ),
}
_TOPICS = [
    *("the history of Rome", "how aeroplanes stay up", "how cheese is made", "compound interest"),
    *("the rules of chess", "how films are edited", "why muscles ache", "how trains are timed"),
    *("the Thai alphabet", "how laptops are cooled", "where coffee grows", "how novels are sold"),
    *("the weather in the Alps", "how hotels set prices", "what dogs can smell", "jazz harmony"),
]
ADVICE = (
    "There are several things worth knowing about {thing}. People often start with the basics, "
    "then compare a few sources before they settle on a view. I would recommend a short overview "
    "first, and after that I can suggest books, places to visit, or a plan for going deeper into "
    "{thing}, depending on how much time you have and what you enjoy most."
)


_DIGRESSIONS = Path(__file__).with_name("digressions.txt").read_text(encoding="utf-8").splitlines()


def digression(rng: random.Random) -> list[Turn]:
    return list(zip("ua", rng.choice(_DIGRESSIONS).split(" => "), strict=True))


def sessions(kind: str, language: str, rng: random.Random) -> list[list[Turn]]:
    if kind == "chat":
        return [
            [("u", f"Can you explain {thing} to me?"), ("a", ADVICE.format(thing=thing))]
            for thing in _TOPICS * 2
        ]
    things, *wordings = (_SUPPORT if kind == "support" else _CODING)[language]
    found = []
    for n in rng.sample(range(5000, 5100), 30):
        thing = rng.choice(things.split("|"))
        path = f"src/{thing}/part{n % 100}.py"
        asked, told, bye = (
            rng.choice(each.split("|")).format(n=n, thing=thing, path=path) for each in wordings
        )
        if kind == "support":
            call = f'get_order {{"order_id": "{n}"}}'
            result = {"order_id": str(n), "item": thing, "status": "delivered", "total": n % 90 + 9}
        else:
            call = f'Bash {{"command": "pytest {path}"}}'
            result = {"exit_code": 0, "stdout": f"{n % 40 + 2} passed"}
        found.append(
            [("u", asked), ("c", call), ("r", json.dumps(result)), ("a", told), ("u", bye)]
        )
    return found


def padded(result: dict[str, Any], rng: random.Random) -> dict[str, Any]:
    """As real tools answer: what matters lies behind what does not."""
    request = f"{rng.getrandbits(128):032x}"
    steps = [{"step": n, "region": "eu-west", "took_ms": rng.randint(2, 90)} for n in range(8)]
    meta = {"request": request, "link": f"https://api.example.org/v2/{request}", "trace": steps}
    return {"meta": meta, "data": result}
