; A closure keeps the values of the variables that it uses.
(define (adder n) (lambda (x) (+ x n)))
(print ((adder 40) 2))

(define (range from to) (if (< from to) (cons from (range (+ from 1) to)) nil))
(define (map f list) (if list (cons (f (car list)) (map f (cdr list))) nil))
(print (map (adder 10) (range 0 5)))

; State that closures share lives in a pair.
(define (counter)
  (let ((history (cons nil 0)))
    (lambda (event) (set-car! history (cons event (car history))))))
(let ((note (counter))) (note 1) (note 2) (print (note 3)))

; Millions of short-lived objects, while an old one is given new ones to hold.
(define (tree depth) (if (= depth 0) nil (cons (tree (- depth 1)) (tree (- depth 1)))))
(define (size t) (if t (+ 1 (+ (size (car t)) (size (cdr t)))) 0))
(let ((keeper (cons nil (tree 14))) (round 0) (total 0))
  (while (< round 2000)
    (set-car! keeper (cons (adder round) (car keeper)))
    (set! total (+ total (size (tree 11))))
    (set! round (+ round 1)))
  (let ((adders (car keeper)))
    (while adders
      (set! total ((car adders) total))
      (set! adders (cdr adders))))
  (print (cons total (size (cdr keeper)))))
