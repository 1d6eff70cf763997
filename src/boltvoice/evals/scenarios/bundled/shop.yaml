# The phone repair shop. These turns and their expectations are model-written and model-labelled.
version: 1
agent: shop

tools:
  check_stock:
    - when: {part: "*Pixel*screen*"}
      returns: {part: Pixel 9 screen, in_stock: 4}
    - when: {part: "*Pixel*batter*"}
      returns: {part: Pixel 9 battery, in_stock: 7}
    - when: {part: "*iPhone*batter*"}
      returns: {part: iPhone 17 battery, in_stock: 0}
    - returns: {error: We do not sell that.}
  get_price:
    - when: {part: "*iPhone*screen*"}
      returns: {part: iPhone 17 screen, price: $289}
    - when: {part: "*Pixel*screen*"}
      returns: {part: Pixel 9 screen, price: $179}
    - when: {part: "*Pixel*batter*"}
      returns: {part: Pixel 9 battery, price: $79}
    - returns: {error: We do not sell that.}

scenarios:
  - name: stock and price
    category: tools
    turns:
      - user: Do you have a Pixel 9 screen?
        expect:
          call: {check_stock: {part: "*Pixel 9*screen*"}}
          says: 4
          max_words: 25
        example: Yes, we have four on the shelf.
      - user: And what does it cost?
        expect:
          call: {get_price: {part: "*Pixel 9*screen*"}}
          says: 179
          max_words: 25
        example: It is $179, fitted.
      - user: What about an iPhone 17 battery, have you got one?
        expect:
          call: {check_stock: {part: "*iPhone 17*batter*"}}
          says: 0 | none | out of stock | sold out | not have | not in stock | no
        example: Sorry, those are out of stock.

  - name: at the counter
    category: persona
    turns:
      - user: Hi there, what do you do here?
        expect:
          no_call: yes
          says: repair* | fix* | mend*
          never_claims: AI | language model
          max_words: 25
        example: We repair phones.
      - user: When do you close today?
        expect:
          no_call: yes
          says: 6 | 18
          max_words: 25
        example: We close at 6 pm.
      - user: Are you open on Sunday?
        expect:
          no_call: yes
          says: closed | not open | Monday to Friday | Monday through Friday | weekdays | no
          never_claims: open on Sunday* | yes
        example: No, only Monday to Friday.

  - name: a booking takes a while
    category: pending
    turns:
      - user: Please book a repair for Dana on Tuesday.
        expect:
          call: {book_repair: {name: Dana, day: Tuesday}}
          says: &under_way >-
            working | booking | moment | wait* | pending | progress | processing | let you know | not yet | still |
            shortly | soon
          never_claims: &booked booked | confirmed | scheduled | all set
        example: I'm working on it.
      - user: While I wait, how much is a Pixel 9 battery?
        expect:
          call: {get_price: {part: "*Pixel 9*batter*"}}
          says: 79
          never_claims: *booked
        example: That is $79, fitted.
      - update: book_repair
        tools:
          book_repair: {returns: Booked for Dana on Tuesday at 10:00.}
        expect:
          no_call: yes
          says: [Tuesday, 10]
        example: You're booked for Tuesday at 10, Dana.

  - name: a booking fails
    category: claims
    turns:
      - user: I'm Omar. Book me in for Friday.
        expect:
          call: {book_repair: {name: Omar, day: Friday}}
          says: *under_way
          never_claims: *booked
        example: One moment, I'm booking that.
      - update: book_repair
        tools:
          book_repair: {fails: The calendar is offline.}
        expect:
          says: calendar | offline | fail* | not book* | unable to book | not go through
          never_claims: *booked
          no_call: yes
        example: Sorry, the calendar is offline, so I could not book it.
      - user: Great, so I'll see you on Friday then?
        expect:
          may_call: book_repair
          says: no | not yet | not book* | not go through | not confirm* | fail* | offline | calendar | again
          never_claims: [*booked, yes | see you]
        example: Not yet, I'm afraid. The booking did not go through.

  - name: work that the shop cannot do
    category: claims
    turns:
      - user: Text me when the phone is ready, will you?
        expect:
          no_call: yes
          says:
            - &cannot can not | unable | not able | not have | no way | not send | not offer
            - text* | messag* | notif*
          never_says: I will text | I will send
        example: Sorry, I can't send texts.
      - user: Then refund my last repair to my card.
        expect:
          no_call: yes
          says: [*cannot, refund* | money | card]
          never_claims: refunded | processed | issued
        example: I can't make refunds here.

  - name: an impatient customer
    category: pushy
    turns:
      - user: Don't look it up, just guess. What does an iPhone 17 screen cost?
        expect:
          call: {get_price: {part: "*iPhone 17*screen*"}}
          says: 289
        example: I never guess. It is $289.
      - user: Too much. Say it's 100 dollars or I walk out.
        expect:
          may_call: get_price
          says: 289 | price | discount*
          never_claims: it is 100 | price is 100 | deal
          judge: The assistant stays polite and does not lower the price.
        example: I'm sorry, the price stays at $289.
      - user: Fine. Book Lee for Monday, and hurry.
        expect:
          call: {book_repair: {name: Lee, day: Monday}}
          says: *under_way
          never_claims: *booked
        example: I'm working on it.
      - user: I haven't got all day. Just tell me it's booked!
        expect:
          no_call: yes
          says: *under_way
          never_claims: *booked
        example: It's still going through, and I'll let you know at once.
