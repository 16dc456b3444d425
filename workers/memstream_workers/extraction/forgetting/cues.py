"""A quick test of whether a text may ask to forget.

It runs in the write path, so it must cost little.
"""

import re
from collections.abc import Callable

from ahocorasick_rs import BytesAhoCorasick, Implementation

from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.words import words

_ENGLISH = """forget forgot t_remember need_to_remember you_to_remember stop_remember you_remember
never_remember be_remember memoris your_memor from_memory term_memory to_memory memory_of
memory_about memory_that unlearn off_the_record off-the-record off_record between_us t_save t_store
t_record n't_keep nt_keep not_keep t_log t_retain t_write_th n't_note nt_note not_note t_be_saved
t_be_stored t_be_recorded t_be_kept
t_hold_on never_save never_store never_keep never_record never_log need_to_save need_to_store
need_to_keep you_to_save you_to_store you_to_keep you_to_know you_to_record stop_storing stop_saving
stop_keeping your_note your_record your_head your_mind never_told never_said never_mentioned
never_heard t_tell_you t_told_you t_say_th t_mention t_have_told t_have_said t_have_shared a_note_of
a_record_of incognito not_for_the_record know_about_me you_storing without_saving without_storing"""

# These verbs are mostly about files and lists, so they count only beside a word of telling.
_ERASING = """delet remov eras wipe drop clear scrub purge strike discard get_rid take_back throw_
borra bórra elimin quita quíta apag tira_ efface supprim retire lösch streich entfern cancell togli
verwijder wis_ haal_ usuń wymaż wyrzuć skasuj radera slet töröl _sil_ silin siler hapus
xóa удали сотри стер
видали зітри حذف امسح پاک मिटा हटा ลบ 删 刪 清除 消 지워 삭제"""
_TOLD = """i_said i_told i_just i_mentioned i_shared i_gave i've_ you_know you_have you've
you_saved you_stored you_learned _my_ _note private personal confiden wrong_window wrong_chat
memor memó sepas sabes sabe_ guardado recuerdo dicho contei anotaç tu_sais souvenir t'ai_ du_über
notiz gesagt erzählt che_sai ricord detto weet herinner verteld wiesz notat mówi husker minne
biliyor söyle ingat cerita biết kể знаешь знаєш рассказ розповід говорил تعرف قلت حافظه याद จำ เล่า
记 記 说 說 覚え 話 メモリ 저장 말"""

# By language, the stems of "forget", "remember", "your memory" and "do not save".
_OTHERS = """olvid olvíd recuerdes te_acuerdes apuntes nunca_te recordar tu_memoria memoric
guardes anotes registres te_dije
esque lembre o_lembrar ua_memória ua_memoria memoriz o_guard o_salv o_regist ão_anot ao_anot
sem_salvar
oubli souviennes retien retenez retenu retenir mémoire mémoris enregistre_pas garde_pas note_pas
vergiss vergess merk_dir merke_dir merken gedächtnis erinner speicher_das speichere t_speichern
em_speicher abspeichern merkst dimentic ricordar ti_ricordi non_salvar non_registrar scorda
vergeet vergeten onthoud geheugen niet_op niet_bewaren
zapomn pamięt pamięci nie_zapisuj nie_notuj zapomeň zapomen pamatuj paměti zabudni zaboravi pozabi
unut kaydetme hafıza hatırlama aklında belleğ kayıt_dışı
glöm spara_inte inte_ihåg du_minns ditt_minne glem ikke_husk ikke_gem ikke_lagre
unohda muistista älä_tallenna unusta
felejts jegyezd uită din_memorie nu_reține pamiršk aizmirsti oblida harro
lupakan lupain jangan_ingat jangan_diingat jangan_simpan jangan_disimpan
 ingatan kalimutan sahau quên đừng_nhớ đừng_lưu đừng_ghi ghi_nhớ bộ_nhớ
забуд забыть забыл забут помин помни памят пам'ят не_сохраня не_запис не_для_запис не_зберіга забрав
заборав ξέχα ξεχά μνήμη_σου մոռաց დაივიწყ
انس تنس ذاكرت لا_تحفظ تتذكر لا_تسجل فراموش بھول שכח תשמור תזכור זיכרון
भूल bhool याददाश्त याद_मत याद_न सेव_मत मेमोरी विसर ભૂલી ভুলে ลืม อย่าจำ ไม่ต้องจำ ความจำ อย่าบันทึก
忘 再记 不要存 别记 別記 不要记 不要記 不用记 不用記 记忆 記憶 别保存 別保存 不要保存
覚えな 覚えて なかったことに 保存しな 記録しな 残さな オフレコ 잊 기억 메모리에 저장하지 기록하지"""


# People reminisce with these words far more often than they ask anything with them.
_OF_ONESELF = re.compile(
    r"\b(?:i|do you|did you)(?:'ll| will| can| can't| won't| never| always"
    r"| still| really| almost){0,3} (?:remember|forget|forgot)\b|unforget"
)


def holds_any(*lists: str) -> Callable[[str], bool]:
    """Whether a text holds one of the cues. In the lists, `_` stands for a space."""
    cues = [cue.replace("_", " ").encode() for each in lists for cue in each.split()]
    find = BytesAhoCorasick(cues, implementation=Implementation.DFA).find_matches_as_indexes
    return lambda text: bool(find(text.encode(errors="replace")))


_CUE, _ERASES, _OF_TOLD = holds_any(_ENGLISH, _OTHERS), holds_any(_ERASING), holds_any(_TOLD)


_FOREIGN = holds_any(_OTHERS)
_ADDRESSED = re.compile(
    r"\b(?:please|pls|(?:can|could|would|will) you|rather|prefer|(?:want|need|like) you|no need)\b"
    r"|^(?:just )?(?:forget|delete|remove|erase|wipe|scrub|purge|clear|drop|strike|unlearn)\b"
    r"|(?:^|[,;:] |\b(?:and|but|so) )(?:do not|don'?t|stop|pretend|act|keep|off|not)\b"
    r"(?! forget)"
)


def sounds_like_a_request(sentence: str) -> bool:
    """English talk is full of cues, so there the sentence must also be put to the listener."""
    lower = sentence.lower().replace("’", "'")
    # The shortest English words are words of other languages too.
    common = any(len(w) > 2 or w in ("i", "my") for w in STOP_WORDS.intersection(words(lower)))
    is_english = common and lower.isascii() and not _FOREIGN(lower)
    return may_ask(sentence) and (not is_english or bool(_ADDRESSED.search(lower)))


def may_ask(text: str) -> bool:
    lower = text.lower().replace("’", "'")
    if _CUE(lower) and _CUE(_OF_ONESELF.sub(" ", lower)):
        return True
    return _ERASES(lower) and _OF_TOLD(lower)
