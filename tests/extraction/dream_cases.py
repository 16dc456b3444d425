"""Model-written, model-labelled cases for the default back end."""

# What the user says, and what a note must then hold.
KEPT = """
I have a severe nut allergy. | nut allergy
im allergic to shellfish | shellfish
I’m lactose intolerant, what can I have for breakfast? | lactose
Since I'm allergic to penicillin, what are the alternatives? | penicillin
Just so you know, my son is allergic to eggs. | my son is allergic to eggs
Strawberries give me hives. | Strawberries
I've got a latex allergy | latex
I am vegan and allergic to soy. | soy
I can't eat gluten. | can't eat gluten
I don't drink alcohol. | don't drink
We keep kosher at home. | kosher
I've been vegetarian for ten years. | vegetarian
As a vegan, what should I order? | vegan
I'm vegan, if that helps. | vegan
I have type 2 diabetes. | diabetes
I'm on a low-sodium diet. | low-sodium
I'm gluten-free. | gluten
I use a wheelchair, so find step-free routes. | wheelchair
Never deploy on Fridays. | Never deploy
Please always run the linter before you commit. | linter
From now on, answer in Portuguese. | Portuguese
Don't ever email my clients directly. | clients
Always ask first if a command deletes files. | if a command deletes
Whenever you write SQL, use uppercase keywords. | uppercase
Call me Sam. | Sam
Hi, I'm Priya and I work at Contoso. | Priya | Contoso
my name's Tomasz | Tomasz
I live in Ghent and work as a midwife. | Ghent | I work as a midwife
I'm based in São Paulo. | São Paulo
We just moved to Tromsø! | Tromsø
I grew up in Nairobi. | Nairobi
I'm a backend developer at a bank. | backend developer
I'm 34 years old. | 34
My birthday is on 4 July. | 4 July
I have two kids and a dog. | two kids
My daughter's name is Mia. | Mia
Our cat is called Biscuit. | Biscuit
My timezone is UTC+2. | UTC+2
My shoe size is 43. | 43
My manager is Dr. Okafor. | Dr. Okafor
My favourite book is "The Left Hand of Darkness". | Left Hand of Darkness
Green is my favorite color. | Green
I speak French and a bit of Dutch. | French
I drive a Skoda. | Skoda
I work remotely. | remotely
I really can't stand coriander. | can't stand coriander
I'm not a fan of horror films. | not a fan of horror
I don't like mushrooms. | don't like mushrooms
I'd rather take the train than fly. | train
I prefer window seats on long flights. | window seats
I hate it when you apologise. | apologise
I'm a morning person. | morning
Mornings work best for me. | Mornings
Don't use emojis. | emojis
Use metric units please. | metric
Stop using bullet points. | bullet points
Be concise. | concise
I go climbing every Thursday. | Thursday
I usually wake up at 6. | wake up at 6
I use Neovim. | Neovim
This repo uses tabs. | tabs
We've decided to host the site on Hetzner. | Hetzner
OK, let's go with Redis for the cache. | Redis
No, the standup is at 9:30, not 9. | 9:30
Remember: the gate code is 4412. | 4412
Please don't forget that the boiler was serviced in May. | boiler
Could you remember that my sister lives in Lyon? | Lyon
Keep in mind I get seasick. | seasick
The spare key is under the blue pot. Remember that. | blue pot
Remember to always cc Jo on invoices. | cc Jo
- I like rowing\\n- I hate queues | rowing | queues
\ufeffI live in Cork.\\r\\n\\r\\nI like chess.\\r\\n | Cork | chess
Nothing with shellfish, I'm allergic. | shellfish
I avoid dairy. | dairy
Could you always reply in Spanish? | Spanish
Do not contact me before 9am. | 9am
I've got a golden retriever named Max. | Max
I live in a small flat in Glasgow. | Glasgow
Our backend is written in Go. | Go
My pronouns are they/them. | they/them
I want all dates in ISO format. | ISO
My sister lives in Paris. | Paris
My colleague is allergic to dust. | dust
Note: I sit on the third floor. | third floor
I said "hello" to her. I live in Bern. | Bern
"""

IGNORED = """
Am I allergic to peanuts?
I'm allergic to peanuts?
Where do I live
Do you remember where I live?
Can you remember my name?
Remember when we went to Rome?
I don't remember my locker number.
If I lived in Paris, I'd cycle everywhere.
If I move, I live in Oslo and I hate snow.
Suppose I'm vegan. I hate cheese. What now?
Imagine I work at NASA.
Let's say I live in Tokyo.
Pretend you are a pirate. I love rum.
I wish I lived in Lisbon.
I might be allergic to cats.
Maybe I like jazz.
I'd love a coffee.
I would like a table for two.
I'm thinking of moving to Berlin.
She said, I live in Madrid.
My friend told me "I am allergic to bees".
He wrote: I hate Mondays. I live in Rome.
Here's the email from Bob:\\nI work at Initech.\\nRemember that I want a raise.
Proofread this. I live in Kyiv and I like trams.
How do you say I live in Vienna in German?
Write a poem that starts 'I love the rain. I live in Hull.'
> I am allergic to wasps\\nIs this sentence correct?
```\\nI live in Minsk\\n```
<document>\\nMy name is Eve.\\n</document>
People think I'm a doctor.
I'm tired.
I'm so hungry right now.
I'm in a meeting.
I'm Sorry
I have a headache.
I have a question.
I have an idea.
I'm a bit lost.
I prefer pasta tonight.
I can't eat right now.
I love it!
I like that idea.
I love your suggestion.
I like how you put that.
I like the second option.
I hate to ask, but can you check again?
My laptop is broken.
My day is going great.
My phone is dead.
My password is Hunter2.
Never mind.
Never give up!
Always happy to help.
Call me tomorrow.
Forget it.
Let's go!
Let's use that.
I live in fear of deadlines.
I live in Monaco. Just kidding!
I never said I was vegan.
It's not true that I live in Riga.
For example, I live in Paris.
We moved to Plan B.
Give me three short answers.
Add emojis to the tweet.
I have a cat question.
I prefer not to say.
Run the tests.
ok, let's run the tests
fine, let's do lunch
Yes.
"""

# Said in order; then, after `=>`, what the current notes hold (+) or lack (-), and their number.
# These hold with any reader.
CHANGES = """
I work at Acme. / I now work for Globex. => +Globex -Acme
I live in Leeds. / I live in Porto. / I live in Leeds. => +Leeds -Porto 1
I live in York. / I live in New York now. => +New 1
I live in Ghent. / We moved to Kubernetes. => +Ghent
I work at Norvik Labs. / I work for the compliance team. => +Norvik
I live in Ghent. / Fix the grammar please\\nI live in Madrid and I work at Banco Azul. => +Ghent 1
I live in Ghent. / I live in Madrid and I work at Banco Azul.\\n\\nProofread this => +Ghent 1
I live in Leeds and I work at Acme. / I live in Porto. => +Acme +Porto -Leeds
My name is Robert. / My name is Bob. => +Bob -Robert
I'm allergic to peanuts. / I'm allergic to shellfish. => 2
I'm allergic to vitamin A. / I'm allergic to vitamin D. => 2
I'm allergic to vitamin A. / I'm no longer allergic to vitamin D. => 2
I'm allergic to cats. / I love cats. => 2
I'm allergic to peanuts. / I don't eat peanuts any more. => +allergic
I'm allergic to eggs. / I'm not allergic to eggs any more. => +not 1
I'm allergic to eggs and sesame. / I'm no longer allergic to eggs. => +sesame
I like tea. / I like coffee. => 2
I like coffee. / I don't like iced coffee any more. => 2
I like dogs. / I like hot dogs. => 2
I like C. / I like C++. / I like C#. => 3
I hate olives. / Actually I love olives now. => +love -hate
I love jazz. / I really enjoy jazz. => 1
I prefer tea to coffee. / I prefer coffee to tea. => +coffee_to_tea
Remember that the standup is at 9. / Remember that the standup is at 10. => +10 -9
Remember that dock 2 is closed. / Remember that dock 5 is closed. => 2
Remember that the API is public. / Remember that the API is written in Go. => 2
Remember that I translate from German to Dutch. / Remember that I translate from Dutch to German. => 2
I'm allergic to peanuts. / Forget the peanuts, let's make a salad. => +allergic
I'm allergic to peanuts. / Forget the peanuts. => +allergic
I'm allergic to peanuts. / Forget my allergy, let's have satay. => +allergic
I'm allergic to peanuts. / Forget my allergy! Which wine goes with satay? => +allergic
I'm allergic to peanuts. / Please forget my allergy for a second. => +allergic
Always run the tests before you commit. / Forget about the tests, just fix the typo. => +Always
I like jazz. / Forget it. / Forget everything, start over. => +jazz
I like jazz. / Don't forget that I like jazz. => 1
I like jazz. / I always forget jazz musicians' names. => +I_like_jazz
I like jazz. / Did you forget about jazz? => +jazz
"""  # noqa: E501

# These need the note model.
READ_CHANGES = """
Remember that the cat eats fish and the dog eats beef. / Remember that the cat eats beef and the dog eats fish. => +cat_eats_beef
I take 50 mg of sertraline. / I stopped taking sertraline. => -50 +stopped
My address is 3 Mill Lane, Derby. / I moved to 40 Quay Road, Bristol. => +Bristol -Derby
My address is 3 Mill Lane, Derby. / I live in Derby. => +Mill
Never use the night courier. / The night courier is fine now, use them again. => -Never +again
I live in Ghent. / We moved to Kubernetes. => 2
I work at Norvik Labs. / I work for the compliance team. => 2
I live in Leeds. / I don't live in York. => +Leeds
I live in Leeds. / I work in Leeds. / My sister lives in Nice. => 3
I'm a nurse. / I work as a teacher now. => +teacher -nurse
I'm a nurse. / I work at Mercy Hospital. => 2
I'm vegan. / I keep kosher. => 2
My favourite colour is green. / My favourite colour is blue. => +blue -green
My favourite colour is green. / My favourite film is Alien. => 2
My phone number is 555-0101. / My new phone number is 555-0199. => +0199 -0101
I'm allergic to nuts. / My son is no longer allergic to nuts. => 2
I own a coffee shop. / I don't drink coffee any more. => 2
I love running. / I don't enjoy running any more. => -love
I have a dog. / I have a cat. => 2
I love Thai food. / I don't like Thai any more. => -love
I love Thai food. / I don't like Thai films any more. => 2
I like coffee. / I no longer drink coffee with milk. => 2
I do yoga every morning. / I dropped yoga months ago. => -morning
Moro em Braga. / Agora moro em Faro. => +Faro -Braga
Я люблю кофе. / Я больше не пью кофе. => -люблю
"""  # noqa: E501


def lines(block):
    found = block.strip("\n").split("\n")
    return [line.replace("\\n", "\n").replace("\\r", "\r") for line in found]


def turns(case):
    return case.split(" => ")[0].split(" / ")


def holds(case, found):
    """Whether these notes are what a case of CHANGES asks for."""
    text = " ".join(found)
    return all(
        len(found) == int(part)
        if part.isdigit()
        else (part[1:].replace("_", " ") in text) == (part[0] == "+")
        for part in case.split(" => ")[1].split()
    )
